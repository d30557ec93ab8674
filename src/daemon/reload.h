/* The way from a config that has been read to one that is in force, at the start and at each reload. */
#pragma once

#include "daemon/daemon.h"

void reload_init(struct daemon *daemon);
/* Takes over the config. It is applied once its names have resolved, or after a few seconds. */
void reload_begin(struct daemon *daemon, struct config *config);
/* Discovery's `on_news`, with the daemon as its context. */
void reload_on_dns_news(void *context);
/* Gives up on any config that is not yet in force. */
void reload_cancel(struct daemon *daemon);

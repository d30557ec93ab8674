/* What passes between the daemon and systemd. Under any other parent these do nothing. */
#pragma once

#include "base/address.h"

/* A listening socket that was handed to the process for this endpoint, or -1. */
int supervisor_take_socket(const struct endpoint *endpoint);

void supervisor_ready(void);
void supervisor_stopping(void);
/* Call about once a second, and only while every worker is turning. */
void supervisor_alive(const char *status);

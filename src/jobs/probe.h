/* A probe asks one server for its version, over and over. Being able to connect is not health: a full
 * memcached accepts, and a frozen one too. */
#pragma once

#include "jobs/node.h"

/* The next probe goes at once. */
void probe_start(struct node *node);
void probe_stop(struct node *node);

/* Takes the workers' failures into the node's health. Their requests now wait rather than try again, so after
 * a failure the server is probed at once, and with the pool's own timeout, until it answers or is down. */
void probe_review(struct node *node);

/* The same, since another proxy finds the server down. */
void probe_hurry(struct node *node);

/* Finds the servers that answer far more slowly than most. */
void probes_compare(struct coordinator *coordinator);

/* A survey asks a server for the figures that maintenance depends on: which process it is, and how full. */
#pragma once

#include "backend/connection.h"

struct node;

struct survey {
    struct parent parent;
    uint64_t asked_at;
    uint64_t result_of; /* the `asked_at` of the last that has ended */
    struct survey_result {
        bool answered;
        uint64_t pid, time, uptime, bytes_read, bytes, limit_maxbytes, evictions;
    } result;
};

/* Does nothing while one is under way. */
void survey_start(struct node *node);

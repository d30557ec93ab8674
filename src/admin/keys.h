/* The route behind `mcringctl keys` and `purge` that lists a pool's keys. One request begins a listing, and
 * each later one takes the next page of it, so a slow reader makes nothing pile up. A listing that is not
 * asked for is dropped after a few seconds. */
#pragma once

#include "admin/http.h"

void keys_answer(struct evhttp_request *request, struct daemon *daemon);
/* Drops the listings that are under way. */
void keys_close(void);

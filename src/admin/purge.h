/* The route behind `mcringctl purge`, which deletes a batch of the copies that a listing found (keys.h). */
#pragma once

#include "admin/http.h"

void purge_answer(struct evhttp_request *request, struct daemon *daemon);

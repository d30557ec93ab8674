/* The route by which mcringctl follows a drain, a restore, a reload or a roll to its end. */
#pragma once

#include "admin/http.h"

void progress_answer(struct evhttp_request *request, struct daemon *daemon);

/* The route behind `mcringctl tail` and `top --by`. One request starts a watch, and each later one takes what
 * it has gathered. A watch that is left unread ends. */
#pragma once

#include "admin/http.h"

void watches_answer(struct evhttp_request *request, struct daemon *daemon);
/* Ends them all. */
void watches_close(void);

/* The login trades the user's password for a token, whenever a request finds that there is none. The password
 * is read from its file each time. */
#pragma once

#include "store/etcd_client.h"

/* NULL, with the reason in `why`, if the password cannot be read now. */
struct etcd_login *etcd_login_open(struct etcd_client *client, const struct options *options,
                                   struct buffer *why);
void etcd_login_close(struct etcd_login *login);

/* NULL if there is none, and empty if etcd has logins turned off. */
const char *etcd_login_token(const struct etcd_login *login);
/* Ends with etcd_requests_resume(). It does nothing if a login is under way. */
void etcd_login_start(struct etcd_login *login);
/* Drops this token, unless another has replaced it. */
void etcd_login_forget(struct etcd_login *login, const char *token);
/* Why a login failed, in words that cannot hold the password. */
const char *etcd_login_explain(const struct etcd_reply *reply);

/* Accounts are the users that may log in, from a file of USER:PASSWORD lines as memcached's -Y reads.
 * Only a digest of each is kept, and no message ever quotes the file. Zeroed, there are none. */
#pragma once

#include "config/report.h"

enum { ACCOUNTS_MAX = 1000, ACCOUNT_LINE_MAX = 255 };

struct accounts {
    struct account *list;
    uint32_t count;
};

/* Calls `found` with each account in the file. Faults are reported under the setting's name. */
typedef void account_found(void *context, struct slice user, struct slice password);
void accounts_read_file(const char *setting, const char *path, account_found *found, void *context,
                        struct report *report);

void accounts_add(struct accounts *accounts, struct slice user, struct slice password);
void accounts_free(struct accounts *accounts);

/* The time that this takes depends only on the length of the guess and the number of accounts. */
bool accounts_admit(const struct accounts *accounts, struct slice user, struct slice password);

bool accounts_have(const struct accounts *accounts, struct slice user);

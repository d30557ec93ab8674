#include "config/accounts.h"

#include "base/file.h"
#include "base/memory.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdlib.h>

enum { FILE_MAX = 1 << 20 };

struct account {
    unsigned char user[SHA256_DIGEST_LENGTH], password[SHA256_DIGEST_LENGTH];
};

static struct account digest(struct slice user, struct slice password)
{
    struct account account;
    INVARIANT(SHA256((const unsigned char *)user.data, user.length, account.user) &&
              SHA256((const unsigned char *)password.data, password.length, account.password));
    return account;
}

void accounts_add(struct accounts *accounts, struct slice user, struct slice password)
{
    accounts->list = memory_resize(accounts->list, accounts->count + 1, sizeof *accounts->list);
    accounts->list[accounts->count++] = digest(user, password);
}

void accounts_free(struct accounts *accounts)
{
    free(accounts->list);
}

bool accounts_admit(const struct accounts *accounts, struct slice user, struct slice password)
{
    struct account guess = digest(user, password);
    bool admitted = false;
    for (uint32_t i = 0; i < accounts->count; i++)
        admitted |= CRYPTO_memcmp(&guess, &accounts->list[i], sizeof guess) == 0;
    return admitted;
}

bool accounts_have(const struct accounts *accounts, struct slice user)
{
    struct account wanted = digest(user, SLICE(""));
    for (uint32_t i = 0; i < accounts->count; i++)
        if (memcmp(wanted.user, accounts->list[i].user, sizeof wanted.user) == 0)
            return true;
    return false;
}

/* No account can hold white space, so that around one is surely not meant. */
static struct slice take_line(struct slice *rest)
{
    const char *start = rest->data, *end = memchr(start, '\n', rest->length);
    *rest = end ? slice_between(end + 1, slice_end(*rest)) : slice_skip(*rest, rest->length);
    for (end = rest->data; end > start && isspace((unsigned char)end[-1]);)
        end--;
    while (start < end && isspace((unsigned char)*start))
        start++;
    return slice_between(start, end);
}

static const char *find_fault(struct slice line, const char *colon)
{
    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)line.data[i] <= ' ')
            return "has a space or a control character, which a login cannot carry";
    if (!colon || colon == line.data || colon + 1 == slice_end(line))
        return "is not USER:PASSWORD";
    return line.length > ACCOUNT_LINE_MAX ? "is longer than 255 bytes" : NULL;
}

/* Returns what is wrong with line `*number`, or NULL. */
static const char *parse(struct slice text, account_found *found, void *context, uint32_t *number)
{
    struct slice byte_order_mark = SLICE("\xEF\xBB\xBF");
    uint32_t count = 0;
    if (slice_starts_with(text, byte_order_mark))
        text = slice_skip(text, byte_order_mark.length);
    for (*number = 1; text.length > 0; ++*number) {
        struct slice line = take_line(&text);
        if (line.length == 0 || line.data[0] == '#')
            continue;
        const char *colon = memchr(line.data, ':', line.length), *fault = find_fault(line, colon);
        if (fault || ++count > ACCOUNTS_MAX)
            return fault ? fault : "is one more than the 1000 accounts that there may be";
        found(context, slice_between(line.data, colon), slice_between(colon + 1, slice_end(line)));
    }
    return count == 0 ? "is the end, and there was no account" : NULL;
}

void accounts_read_file(const char *setting, const char *path, account_found *found, void *context,
                        struct report *report)
{
    struct buffer text = {0};
    int error = file_load(path, FILE_MAX, &text);
    uint32_t line;
    const char *fault;
    if (error != 0 || buffer_length(&text) > FILE_MAX)
        report_error(report, 0, "cannot use %s " QUOTED ": %s", setting, path,
                     error != 0 ? strerror(error) : "it is larger than 1 MiB");
    else if ((fault = parse(buffer_bytes(&text), found, context, &line)))
        report_error(report, 0, "cannot use %s " QUOTED ": line %u %s", setting, path, line, fault);
    OPENSSL_cleanse(text.memory, text.end);
    buffer_free(&text);
}

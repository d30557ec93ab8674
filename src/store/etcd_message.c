#include "store/etcd_message.h"

#include "base/memory.h"
#include "base/number.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>

/* Jansson spends far more on a value than its text takes, so values are counted before they are parsed. */
enum { JSON_VALUES_MAX = 16 * REGISTRY_ENTRIES_MAX };

enum {
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_NOT_FOUND = 5,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_UNAUTHENTICATED = 16,
};

static void write_bytes(struct buffer *out, const char *name, struct slice bytes)
{
    buffer_format(out, "\"%s\":\"", name);
    char *start = buffer_reserve(out, bytes.length / 3 * 4 + 5);
    buffer_commit(out,
                  start + EVP_EncodeBlock((uint8_t *)start, (const uint8_t *)bytes.data, (int)bytes.length));
    buffer_format(out, "\"");
}

static void write_key(struct buffer *out, const char *prefix, const char *key)
{
    char *whole = memory_format("%s%s", prefix, key);
    write_bytes(out, "key", slice_of(whole));
    free(whole);
}

/* A range always holds the slash that ends --etcd-prefix, so some byte of it can be raised. */
static void write_range(struct buffer *out, const char *range)
{
    char *end = memory_copy_string(range);
    size_t length = strlen(end);
    while ((uint8_t)end[length - 1] == UINT8_MAX)
        length--;
    end[length - 1] = (char)((uint8_t)end[length - 1] + 1);
    write_bytes(out, "key", slice_of(range));
    buffer_format(out, ",");
    write_bytes(out, "range_end", (struct slice){end, length});
    free(end);
}

static char *finish(struct buffer *out, const char *last)
{
    buffer_append(out, (struct slice){last, strlen(last) + 1});
    return out->memory;
}

char *etcd_write_transaction(const char *prefix, const struct transaction *transaction, uint64_t lease)
{
    struct buffer out = {0};
    buffer_format(&out, "{\"compare\":[");
    for (uint32_t i = 0; i < transaction->condition_count; i++) {
        buffer_format(&out, "%s{", i ? "," : "");
        write_key(&out, prefix, transaction->conditions[i].key);
        buffer_format(&out, ",\"target\":\"MOD\",\"result\":\"EQUAL\",\"mod_revision\":\"%" PRIu64 "\"}",
                      transaction->conditions[i].revision);
    }
    buffer_format(&out, "],\"success\":[");
    for (uint32_t i = 0; i < transaction->write_count; i++) {
        const struct registry_write *write = &transaction->writes[i];
        buffer_format(&out, "%s{\"request_%s\":{", i ? "," : "",
                      write->kind == ENTRY_DELETE ? "delete_range" : "put");
        write_key(&out, prefix, write->key);
        if (write->kind != ENTRY_DELETE) {
            buffer_format(&out, ",\"lease\":\"%" PRIu64 "\",", write->kind == ENTRY_PUT_LEASED ? lease : 0);
            write_bytes(&out, "value", write->value);
        }
        buffer_format(&out, "}}");
    }
    return finish(&out, "]}");
}

char *etcd_write_range(const char *range)
{
    struct buffer out = {0};
    buffer_format(&out, "{\"limit\":\"%d\",", REGISTRY_ENTRIES_MAX);
    write_range(&out, range);
    return finish(&out, "}");
}

char *etcd_write_watch(const char *range, uint64_t first_revision)
{
    struct buffer out = {0};
    buffer_format(&out, "{\"create_request\":{\"start_revision\":\"%" PRIu64 "\",", first_revision);
    write_range(&out, range);
    return finish(&out, "}}");
}

char *etcd_write_audit(const char *range, uint64_t revision)
{
    struct buffer out = {0};
    buffer_format(&out,
                  "{\"compare\":[{\"target\":\"MOD\",\"result\":\"LESS\",\"mod_revision\":\"%" PRIu64 "\",",
                  revision + 1);
    write_range(&out, range);
    buffer_format(&out, "}],\"success\":[{\"request_range\":{\"count_only\":true,");
    write_range(&out, range);
    return finish(&out, "}}]}");
}

char *etcd_write_count(const char *key)
{
    struct buffer out = {0};
    buffer_format(&out, "{\"count_only\":true,");
    write_bytes(&out, "key", slice_of(key));
    return finish(&out, "}");
}

static bool read_number(const json_t *object, const char *name, uint64_t max, uint64_t *number)
{
    const json_t *field = json_object_get(object, name);
    *number = 0;
    return !field || (json_is_string(field) && number_parse(slice_of(json_string_value(field)), max, number));
}

bool etcd_read_number(const json_t *object, const char *name, uint64_t *number)
{
    return read_number(object, name, INT64_MAX, number);
}

bool etcd_read_bytes(const json_t *object, const char *name, struct buffer *bytes)
{
    const json_t *field = json_object_get(object, name);
    buffer_consume(bytes, buffer_length(bytes));
    if (!json_is_string(field))
        return !field;
    const char *text = json_string_value(field);
    size_t length = json_string_length(field), digits = strcspn(text, "="), padding = length - digits;
    if (length % 4 != 0 || padding > 2 || strspn(text + digits, "=") != padding)
        return false;
    char *out = buffer_reserve(bytes, length);
    if (EVP_DecodeBlock((uint8_t *)out, (const uint8_t *)text, (int)length) != (int)(length / 4 * 3))
        return false;
    buffer_commit(bytes, out + length / 4 * 3 - padding);
    return true;
}

bool etcd_read_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

void etcd_reply_fail(struct etcd_reply *reply, enum etcd_outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reply->why, sizeof reply->why, format, arguments);
    va_end(arguments);
    for (char *c = reply->why; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    reply->outcome = outcome;
}

static enum etcd_outcome classify(json_int_t code, const char *message)
{
    if (code == GRPC_UNAUTHENTICATED || strcmp(message, "etcdserver: user name is empty") == 0 ||
        strstr(message, "revision of auth store is old") || strstr(message, "revision in header is old"))
        return ETCD_NEEDS_LOGIN;
    if (strcmp(message, "etcdserver: no leader") == 0)
        return ETCD_NO_LEADER;
    if (code == GRPC_INVALID_ARGUMENT || code == GRPC_NOT_FOUND)
        return slice_starts_with(slice_of(message), SLICE("etcdserver: ")) ? ETCD_INVALID : ETCD_FAILED;
    if (code == GRPC_PERMISSION_DENIED || code == GRPC_RESOURCE_EXHAUSTED ||
        (code == GRPC_FAILED_PRECONDITION && strstr(message, "authentication")))
        return ETCD_DENIED;
    return ETCD_FAILED;
}

/* A stream's error is an object of its own, and up to etcd 3.5 it calls its code grpc_code. */
static bool read_error(struct etcd_reply *reply)
{
    const json_t *error = json_object_get(reply->root, "error");
    if (!json_is_object(error))
        error = reply->root;
    const json_t *code = json_object_get(error, "grpc_code");
    if (!code)
        code = json_object_get(error, "code");
    if (!code)
        return false;
    const char *message = json_string_value(json_object_get(error, "message"));
    if (!message || !message[0])
        message = "an error with no message";
    etcd_reply_fail(reply, classify(json_integer_value(code), message), "%s", message);
    return true;
}

static bool has_too_many_values(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.data[i] == ',' || text.data[i] == '{' || text.data[i] == '[';
    return count > JSON_VALUES_MAX;
}

void etcd_reply_parse(struct etcd_reply *reply, struct slice text)
{
    *reply = (struct etcd_reply){0};
    if (has_too_many_values(text)) {
        etcd_reply_fail(reply, ETCD_DENIED, "the answer is too long");
        return;
    }
    if (slice_starts_with(text, SLICE("CommonName of client"))) {
        etcd_reply_fail(reply, ETCD_DENIED, "with logins on, etcd takes no client certificate that has a CN");
        return;
    }
    reply->root = json_loadb(text.data, text.length, 0, NULL);
    if (read_error(reply))
        return;
    const json_t *result = json_object_get(reply->root, "result");
    reply->body = result ? result : reply->root;
    const json_t *header = json_object_get(reply->body, "header");
    if (!json_is_object(header) || !read_number(header, "cluster_id", UINT64_MAX, &reply->cluster) ||
        !etcd_read_number(header, "revision", &reply->revision) ||
        !etcd_read_number(header, "raft_term", &reply->term))
        etcd_reply_fail(reply, ETCD_FAILED, "the answer is not that of etcd's v3 JSON gateway");
}

void etcd_reply_free(struct etcd_reply *reply)
{
    json_decref(reply->root);
    reply->body = reply->root = NULL;
}

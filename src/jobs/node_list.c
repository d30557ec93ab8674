#include "jobs/node_list.h"

#include "base/memory.h"
#include "base/number.h"
#include "protocol/login.h"

#include <stdlib.h>

#define HEADER_START SLICE("CONFIG cluster ")
#define TRAILER SLICE("\r\nEND\r\n")
#define MALFORMED "its reply is malformed"

/* Takes what precedes the separator, and the separator. Returns false if there is none. */
static bool take_until(struct slice *rest, char separator, struct slice *field)
{
    const char *end = memchr(rest->data, separator, rest->length);
    if (!end)
        return false;
    *field = slice_between(rest->data, end);
    *rest = slice_skip(*rest, field->length + 1);
    return true;
}

static bool read_address(struct slice host, struct slice port, struct address *address)
{
    char text[ADDRESS_TEXT_SIZE];
    if (host.length + port.length + sizeof ":" > sizeof text)
        return false;
    char *end = slice_write(slice_write(slice_write(text, host), SLICE(":")), port);
    *end = '\0';
    return text + strlen(text) == end && text[0] != '/' && !memchr(port.data, ':', port.length) &&
           !address_parse(text, address);
}

static bool read_node(struct slice text, struct listed_node *node)
{
    struct slice host, ip;
    struct address literal;
    *node = (struct listed_node){0};
    return take_until(&text, '|', &host) && take_until(&text, '|', &ip) &&
           read_address(host, text, &node->address) &&
           (ip.length == 0 ||
            (read_address(ip, text, &literal) && address_literal(&literal, &node->endpoint)));
}

static int compare_nodes(const void *a, const void *b)
{
    const struct listed_node *first = a, *second = b;
    int order = strcmp(first->address.host, second->address.host);
    return order != 0 ? order : first->address.port - second->address.port;
}

/* These two return NULL, or what is wrong. */
static const char *read_body(struct slice body, struct node_list *list)
{
    struct slice version, line;
    if (!take_until(&body, '\n', &version) || !number_parse(version, UINT64_MAX, &list->version) ||
        !take_until(&body, '\n', &line) || body.length > 0)
        return MALFORMED;
    for (struct slice word; (word = slice_take_word(&line)).length > 0;) {
        if (list->count == NODE_LIST_NODES_MAX)
            return "it lists more than 1000 nodes";
        list->nodes = memory_resize(list->nodes, list->count + 1, sizeof *list->nodes);
        if (!read_node(word, &list->nodes[list->count++]))
            return "it lists a node that is not of the form host|ip|port";
    }
    if (list->count == 0)
        return "it lists no nodes";
    qsort(list->nodes, list->count, sizeof *list->nodes, compare_nodes);
    for (size_t i = 1; i < list->count; i++)
        if (compare_nodes(&list->nodes[i - 1], &list->nodes[i]) == 0)
            return "it lists a node twice";
    return NULL;
}

static const char *read_header(struct slice line, uint64_t *length)
{
    if (slice_equals(line, LOGIN_MISSING))
        return "it wants a login";
    if (!slice_starts_with(line, HEADER_START))
        return "it does not answer `config get cluster` as a configuration endpoint does";
    struct slice rest = slice_skip(line, HEADER_START.length), flags, digits;
    uint64_t unused;
    if (!take_until(&rest, ' ', &flags) || !number_parse(flags, UINT32_MAX, &unused) ||
        !take_until(&rest, '\r', &digits) || !number_parse(digits, UINT64_MAX, length) || rest.length != 1)
        return MALFORMED;
    return *length > NODE_LIST_BODY_MAX ? "its list is longer than 256 KiB" : NULL;
}

static enum node_list_status refuse(const char **problem, const char *why)
{
    *problem = why;
    return NODE_LIST_REFUSED;
}

enum node_list_status node_list_read(struct slice input, struct node_list *list, const char **problem)
{
    const char *newline = memchr(input.data, '\n', MIN(input.length, NODE_LIST_HEADER_MAX));
    if (!newline)
        return input.length < NODE_LIST_HEADER_MAX ? NODE_LIST_PARTIAL : refuse(problem, MALFORMED);
    uint64_t length = 0;
    const char *wrong = read_header(slice_between(input.data, newline + 1), &length);
    if (wrong)
        return refuse(problem, wrong);
    struct slice rest = slice_between(newline + 1, slice_end(input));
    if (rest.length < length + TRAILER.length)
        return NODE_LIST_PARTIAL;
    if (!slice_starts_with(slice_skip(rest, length), TRAILER))
        return refuse(problem, MALFORMED);

    struct node_list fresh = {0};
    wrong = read_body((struct slice){rest.data, length}, &fresh);
    if (wrong) {
        free(fresh.nodes);
        return refuse(problem, wrong);
    }
    *list = fresh;
    return NODE_LIST_WHOLE;
}

bool node_list_has_same_nodes(const struct node_list *a, const struct node_list *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!address_equals(&a->nodes[i].address, &b->nodes[i].address) ||
            endpoint_compare(&a->nodes[i].endpoint, &b->nodes[i].endpoint) != 0)
            return false;
    return a->count == b->count;
}

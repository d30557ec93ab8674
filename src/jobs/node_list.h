/* Reads ElastiCache's reply to `config get cluster`, which is untrusted input. It does no I/O.
 *
 *     CONFIG cluster FLAGS LENGTH\r\n
 *     VERSION\n
 *     HOST|IP|PORT HOST|IP|PORT\n
 *     \r\n
 *     END\r\n
 */
#pragma once

#include "base/address.h"
#include "base/slice.h"

#define NODE_LIST_REQUEST SLICE("config get cluster\r\n")

enum { NODE_LIST_NODES_MAX = 1000, NODE_LIST_HEADER_MAX = 64, NODE_LIST_BODY_MAX = 256 << 10 };

struct listed_node {
    struct address address;   /* never a path */
    struct endpoint endpoint; /* of length 0 if the reply gives no IP address */
};

struct node_list {
    uint64_t version;
    struct listed_node *nodes; /* at least one, by host and port, and none twice; the caller frees them */
    size_t count;
};

enum node_list_status { NODE_LIST_PARTIAL, NODE_LIST_WHOLE, NODE_LIST_REFUSED };

/* `input` is all that has come so far, and is never PARTIAL once it is past the limits. Only WHOLE fills
 * `list`, and only REFUSED sets `problem`. One bad node refuses all, as a shorter list would move keys. */
enum node_list_status node_list_read(struct slice input, struct node_list *list, const char **problem);
bool node_list_has_same_nodes(const struct node_list *a, const struct node_list *b);

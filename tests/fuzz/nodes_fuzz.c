/* What a configuration endpoint sends in reply to `config get cluster`. */
#include "fuzz.h"

#include "base/buffer.h"
#include "jobs/node_list.h"

#include <stdlib.h>

static void check_node(const struct listed_node *node)
{
    struct address again;
    INVARIANT(node->address.port != 0 && !address_parse(address_format(&node->address).text, &again) &&
              address_equals(&again, &node->address));
    INVARIANT(node->endpoint.length == 0 || endpoint_address(&node->endpoint).port == node->address.port);
}

static enum node_list_status check(struct slice input)
{
    struct node_list list = {0};
    const char *problem = NULL;
    enum node_list_status status = node_list_read(input, &list, &problem);
    INVARIANT((status == NODE_LIST_REFUSED) == (problem != NULL));
    INVARIANT((status == NODE_LIST_WHOLE) == (list.count > 0) && list.count <= NODE_LIST_NODES_MAX);
    INVARIANT(status != NODE_LIST_PARTIAL ||
              input.length < NODE_LIST_HEADER_MAX + NODE_LIST_BODY_MAX + sizeof "\r\nEND\r\n");
    for (size_t i = 0; i < list.count; i++) {
        check_node(&list.nodes[i]);
        INVARIANT(i == 0 || !address_equals(&list.nodes[i - 1].address, &list.nodes[i].address));
    }
    free(list.nodes);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    enum node_list_status early = check((struct slice){input.data, size - MIN(size, 1)}),
                          status = check(input);
    INVARIANT(early == NODE_LIST_PARTIAL || early == status);

    /* Few mutations keep the header's length right, so the input is also tried as a body. */
    struct buffer reply = {0};
    buffer_format(&reply, "CONFIG cluster 0 %zu\r\n", size);
    buffer_append(&reply, input);
    buffer_append(&reply, SLICE("\r\nEND\r\n"));
    INVARIANT(check(buffer_bytes(&reply)) != NODE_LIST_PARTIAL);
    buffer_free(&reply);
    return 0;
}

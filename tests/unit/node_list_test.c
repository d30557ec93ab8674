/* What is taken from a configuration endpoint's reply, and what is refused. */
#include "base/buffer.h"
#include "jobs/node_list.h"
#include "suite.h"

#include <stdlib.h>

static enum node_list_status read_body(struct slice body, struct node_list *list, const char **problem)
{
    struct buffer reply = {0};
    buffer_format(&reply, "CONFIG cluster 0 %zu\r\n", body.length);
    buffer_append(&reply, body);
    buffer_append(&reply, SLICE("\r\nEND\r\n"));
    enum node_list_status status = node_list_read(buffer_bytes(&reply), list, problem);
    buffer_free(&reply);
    return status;
}

START_TEST(nodes_are_sorted_and_may_lack_an_address)
{
    struct node_list list;
    const char *problem;
    ck_assert_int_eq(read_body(SLICE("12\nc.test|::1|3 a.test|10.0.0.1|11211 b.test||2\n"), &list, &problem),
                     NODE_LIST_WHOLE);
    ck_assert(list.version == 12 && list.count == 3);
    struct address first = endpoint_address(&list.nodes[0].endpoint),
                   last = endpoint_address(&list.nodes[2].endpoint);
    ck_assert(address_equals(&list.nodes[0].address, &(struct address){"a.test", 11211}));
    ck_assert(address_equals(&first, &(struct address){"10.0.0.1", 11211}));
    ck_assert_uint_eq(list.nodes[1].endpoint.length, 0);
    ck_assert(address_equals(&last, &(struct address){"::1", 3}));
    free(list.nodes);
}
END_TEST

#define BYTES(literal)               \
    {                                \
        literal, sizeof(literal) - 1 \
    }

static const struct slice bad_bodies[] = {
    BYTES(""),
    BYTES("1\n\n"),
    BYTES("one\na||1\n"),
    BYTES("1\na||1"),
    BYTES("1\na||1\nb||1\n"),
    BYTES("1\na||1 b\n"),
    BYTES("1\na||1 a|10.0.0.1|1\n"),
    BYTES("1\n|10.0.0.1|1\n"),
    BYTES("1\na|name.test|1\n"),
    BYTES("1\na||0\n"),
    BYTES("1\na||65536\n"),
    BYTES("1\na||1|2\n"),
    BYTES("1\n:||1:2\n"),
    BYTES("1\n/run/socket||1\n"),
    BYTES("1\na|/run/socket|1\n"),
    BYTES("1\na:1\0b||1\n"),
    BYTES("1\na\x1b||1\n"),
};

START_TEST(a_bad_body_is_refused)
{
    struct node_list list;
    const char *problem = NULL;
    ck_assert_int_eq(read_body(bad_bodies[_i], &list, &problem), NODE_LIST_REFUSED);
    ck_assert_ptr_nonnull(problem);
}
END_TEST

START_TEST(a_list_has_limits)
{
    struct node_list list;
    const char *problem;
    struct buffer body = {0};
    buffer_append(&body, SLICE("1\n"));
    for (int port = 1; port <= NODE_LIST_NODES_MAX + _i; port++)
        buffer_format(&body, " a||%d", port);
    buffer_append(&body, SLICE("\n"));
    ck_assert_int_eq(read_body(buffer_bytes(&body), &list, &problem),
                     _i ? NODE_LIST_REFUSED : NODE_LIST_WHOLE);
    if (!_i)
        free(list.nodes);
    buffer_free(&body);
    struct slice header = _i ? SLICE("CONFIG cluster 0 262145\r\n") : SLICE("CONFIG cluster 0 262144\r\n");
    ck_assert_int_eq(node_list_read(header, &list, &problem), _i ? NODE_LIST_REFUSED : NODE_LIST_PARTIAL);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("node list");
    TCase *tests = tcase_create("replies");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, nodes_are_sorted_and_may_lack_an_address);
    tcase_add_loop_test(tests, a_bad_body_is_refused, 0, COUNT_OF(bad_bodies));
    tcase_add_loop_test(tests, a_list_has_limits, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}

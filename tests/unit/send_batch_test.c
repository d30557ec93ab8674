/* Each test runs with a ring, if this kernel gives one, and without. */
#include "base/macros.h"
#include "net/send_batch.h"
#include "unit/suite.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct stream streams[SEND_BATCH_MAX];
static struct buffer outputs[SEND_BATCH_MAX];
static struct send sends[SEND_BATCH_MAX];
static int peers[SEND_BATCH_MAX];

static void connect_all(void)
{
    for (int i = 0; i < SEND_BATCH_MAX; i++) {
        int pair[2];
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
        streams[i].socket = pair[0];
        peers[i] = pair[1];
        sends[i] = (struct send){.stream = &streams[i], .output = &outputs[i]};
    }
}

static void expect_delivery(struct io_uring *ring)
{
    for (int i = 0; i < SEND_BATCH_MAX; i++)
        buffer_append(&outputs[i], (struct slice){(const char *)&i, sizeof i});
    send_batch(ring, sends, SEND_BATCH_MAX);
    for (int i = 0, got[2]; i < SEND_BATCH_MAX; i++) {
        ck_assert_int_eq(sends[i].result, sizeof i);
        ck_assert_uint_eq(buffer_length(&outputs[i]), 0);
        ck_assert_int_eq(read(peers[i], got, sizeof got), sizeof i);
        ck_assert_int_eq(got[0], i);
    }
}

START_TEST(each_stream_gets_its_own_bytes)
{
    struct io_uring *ring = _i ? send_batch_open_ring() : NULL;
    for (int round = 0; round < 5; round++)
        expect_delivery(ring);
    send_batch_close_ring(ring);
}

START_TEST(a_full_or_broken_socket_holds_up_no_other)
{
    enum { FULL, BROKEN, SOUND, COUNT };
    static char plenty[8 << 20];
    struct io_uring *ring = _i ? send_batch_open_ring() : NULL;
    close(peers[BROKEN]);
    buffer_append(&outputs[FULL], (struct slice){plenty, sizeof plenty});
    size_t taken = 0;
    for (int round = 0; round < 2; round++) {
        buffer_append(&outputs[BROKEN], SLICE("lost"));
        buffer_append(&outputs[SOUND], SLICE("sound"));
        send_batch(ring, sends, COUNT);
        ck_assert(round == 0 ? sends[FULL].result > 0 : sends[FULL].result == 0);
        taken += (size_t)sends[FULL].result;
        ck_assert_uint_eq(buffer_length(&outputs[FULL]), sizeof plenty - taken);
        ck_assert_int_eq(sends[BROKEN].result, STREAM_FAILED);
        ck_assert_int_eq(sends[SOUND].result, strlen("sound"));
    }
    for (ssize_t count; (count = read(peers[FULL], plenty, sizeof plenty)) > 0;)
        taken -= (size_t)count;
    ck_assert_uint_eq(taken, 0); /* no send went on by itself once there was room */
    send_batch_close_ring(ring);
}

/* The filter binds only this test's own process. */
START_TEST(a_sandbox_that_refuses_either_call_leaves_plain_sends)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, _i ? SYS_io_uring_enter : SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    ck_assert_ptr_null(send_batch_open_ring());
    expect_delivery(NULL);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("send batch");
    TCase *tests = tcase_create("send batch");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, connect_all, NULL);
    tcase_add_loop_test(tests, each_stream_gets_its_own_bytes, 0, 2);
    tcase_add_loop_test(tests, a_full_or_broken_socket_holds_up_no_other, 0, 2);
    tcase_add_loop_test(tests, a_sandbox_that_refuses_either_call_leaves_plain_sends, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}

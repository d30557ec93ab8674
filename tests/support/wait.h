/* Tests wait for conditions, never for fixed times. The patience is spent only by a test that fails. */
#pragma once

#include "base/clock.h"

#include <check.h>
#include <unistd.h>

#define PATIENCE (20 * SECOND)

/* Fails the test, with a printf-style message, unless the condition comes true. */
#define WAIT_UNTIL_MSG(condition, ...)                                                     \
    for (uint64_t give_up = clock_now() + PATIENCE; !(condition); usleep(2 * MILLISECOND)) \
    ck_assert_msg(clock_now() < give_up, __VA_ARGS__)

#define WAIT_UNTIL(condition) WAIT_UNTIL_MSG(condition, "never came true: %s", #condition)

/* Stands in for libFuzzer, so that any compiler can run a target on its seeds, and on each start of each. */
#include "fuzz.h"

#include "base/file.h"
#include "base/memory.h"
#include "unit/suite.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>

static glob_t seeds;

START_TEST(replays)
{
    struct buffer seed = {0};
    ck_assert_int_eq(file_load(seeds.gl_pathv[_i], SIZE_MAX, &seed), 0);
    for (size_t size = 1; size <= buffer_length(&seed); size++) {
        uint8_t *input = memcpy(memory_allocate(size), seed.memory, size);
        LLVMFuzzerTestOneInput(input, size);
        free(input);
    }
    buffer_free(&seed);
}
END_TEST

Suite *test_suite(void)
{
    const char *name = program_invocation_short_name;
    char *pattern = memory_format("tests/fuzz/seeds/%.*s/*", (int)strcspn(name, "_"), name);
    INVARIANT(glob(pattern, 0, NULL, &seeds) == 0);
    free(pattern);
    Suite *suite = suite_create(name);
    TCase *tests = tcase_create("seeds");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, replays, 0, (int)seeds.gl_pathc);
    suite_add_tcase(suite, tests);
    return suite;
}

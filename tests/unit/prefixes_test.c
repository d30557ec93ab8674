#include "suite.h"

#include "config/prefixes.h"

#include <stdlib.h>

enum { PREFIXES = 60, LONGEST = 14 };

/* Mostly one letter, so that long texts have much in common. */
static struct slice make_text(char *room, unsigned *seed)
{
    size_t length = (size_t)rand_r(seed) % (LONGEST + 1);
    for (size_t i = 0; i < length; i++)
        room[i] = "aaaaaaab\0\xff"[rand_r(seed) % 10];
    return (struct slice){room, length};
}

START_TEST(the_tree_agrees_with_a_search_of_the_list)
{
    unsigned seed = (unsigned)_i;
    char texts[PREFIXES][LONGEST], room[LONGEST];
    struct slice slices[PREFIXES];
    struct prefix list[PREFIXES];
    struct arena arena = {0};
    size_t count = (size_t)_i * 3;
    for (size_t i = 0; i < count; i++) {
        slices[i] = make_text(texts[i], &seed);
        list[i] = (struct prefix){slices[i], &slices[i]};
    }
    const struct prefix_tree *tree = prefixes_build(list, count, &arena);
    for (int round = 0; round < 1000; round++) {
        struct slice key = make_text(room, &seed);
        const struct slice *longest = NULL, *found = prefixes_find(tree, key);
        for (size_t i = 0; i < count; i++)
            if (slice_starts_with(key, slices[i]) && (!longest || slices[i].length > longest->length))
                longest = &slices[i];
        ck_assert(longest ? found && slice_equals(*found, *longest) : !found);
    }
    arena_free(&arena);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("prefixes");
    TCase *tcase = tcase_create("prefixes");
    tcase_add_loop_test(tcase, the_tree_agrees_with_a_search_of_the_list, 0, PREFIXES / 3 + 1);
    suite_add_tcase(suite, tcase);
    return suite;
}

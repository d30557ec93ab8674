#include "support/drill.h"
#include "support/harness.h"
#include "support/site.h"

#include <stdlib.h>

/* Servers a and b, with c as a spare. */
static struct farm start(const char *settings)
{
    struct farm farm = drill_prepare(3, "");
    drill_serve(&farm, "ab", text("spare_servers: [\"%s:1 c\"], %s", farm.relays[2]->address, settings), "");
    keys_store(farm.client, "old");
    ck_assert_uint_eq(farm_holding(&farm, 'c', "old"), 0);
    return farm;
}

static char *time_left(const struct farm *farm, const char *key)
{
    return drill_exchange(farm->client, "mg %s t\r\n", key);
}

START_TEST(a_spare_takes_a_failed_servers_keys_and_gives_them_back)
{
    struct farm farm = start("");
    unsigned on_a = farm_holding(&farm, 'a', "old");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "new");
    ck_assert_uint_eq(farm_holding(&farm, 'c', "new"), on_a);
    ck_assert_uint_eq(farm_holding(&farm, 'b', "new"), FARM_KEYS - on_a);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "new"), FARM_KEYS);
}
END_TEST

START_TEST(the_others_stand_in_if_the_spare_is_out_too)
{
    struct farm farm = start("");
    farm_cut(&farm, 'c');
    farm_cut(&farm, 'a');
    keys_store(farm.client, "new");
    ck_assert_uint_eq(farm_holding(&farm, 'b', "new"), FARM_KEYS);
}
END_TEST

START_TEST(removing_a_spare_moves_no_key)
{
    struct farm farm = start("");
    drill_reload(&farm, "ab", "");
    ck_assert_uint_eq(keys_holding(farm.client, "old"), FARM_KEYS);
}
END_TEST

START_TEST(only_a_stand_in_caps_expiries)
{
    struct farm farm = start("stand_in_ttl: 30s, ");
    const char *moved = drill_keys_on(&farm, 'a', "old").list[0],
               *stayed = drill_keys_on(&farm, 'b', "old").list[0];
    farm_cut(&farm, 'a');
    keys_store(farm.client, "new");
    drill_exchange(farm.client, "touch %s 1000\r\n", moved);
    long left = strtol(time_left(&farm, moved) + strlen("HD t"), NULL, 10);
    ck_assert(left > 0 && left <= 30);
    ck_assert(strstr(time_left(&farm, stayed), "t-1"));
}
END_TEST

START_TEST(a_drain_hands_over_to_the_spare_and_caps_nothing)
{
    struct farm farm = start("stand_in_ttl: 30s, ");
    struct key_list moved = drill_keys_on(&farm, 'a', "old");
    drill_order(&farm, "drain?server=a");
    drill_await_up(&farm, 2);
    ck_assert_uint_eq(farm_holding(&farm, 'c', "old"), moved.count);
    ck_assert(strstr(time_left(&farm, moved.list[0]), "t-1"));
}
END_TEST

START_TEST(the_recipe_sends_a_failed_servers_keys_to_the_spare)
{
    struct site *site = site_start(site_recipe("Keep spare servers"));
    struct wire *client = site_client(site, 1);
    keys_store(client, "old");
    unsigned lost = cache_items(site->caches[1]);
    cache_kill(site->caches[1]);
    keys_store(client, "new");
    ck_assert_uint_eq(cache_items(site->caches[3]), lost);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("spares");
    TCase *cases = harness_case(suite, "spares");
    tcase_add_test(cases, the_recipe_sends_a_failed_servers_keys_to_the_spare);
    tcase_add_test(cases, a_spare_takes_a_failed_servers_keys_and_gives_them_back);
    tcase_add_test(cases, the_others_stand_in_if_the_spare_is_out_too);
    tcase_add_test(cases, removing_a_spare_moves_no_key);
    tcase_add_test(cases, only_a_stand_in_caps_expiries);
    tcase_add_test(cases, a_drain_hands_over_to_the_spare_and_caps_nothing);
    return suite;
}

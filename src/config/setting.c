#include "config/setting.h"

#include "base/address.h"
#include "base/number.h"
#include "config/spelling.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

struct unit {
    uint64_t factor;
    const char *spellings[3]; /* the first is the one that is printed */
};

/* Largest first, down to a factor of 1. As in memcached's own flags, every size is a power of 1024. */
static const struct unit *const units_of[] = {
    [SETTING_COUNT] = (const struct unit[]){{1, {""}}},
    [SETTING_MILLISECONDS] =
        (const struct unit[]){
            {3600000, {"h"}}, {60000, {"m", "min"}}, {1000, {"s", "sec"}}, {1, {"ms", "msec"}}},
    [SETTING_SECONDS] =
        (const struct unit[]){{86400, {"d"}}, {3600, {"h"}}, {60, {"m", "min"}}, {1, {"s", "sec"}}},
    [SETTING_SIZE] =
        (const struct unit[]){
            {GIB, {"GiB", "GB", "g"}}, {MIB, {"MiB", "MB", "m"}}, {KIB, {"KiB", "KB", "k"}}, {1, {"B"}}},
};

/* Each false is followed by its true. */
static const char *const booleans[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};

PRINTF_LIKE(2, 3) static void append(struct setting_text *out, const char *format, ...)
{
    size_t length = strlen(out->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
    va_end(arguments);
}

/* Returns 0 for a suffix that is none of the units. */
static uint64_t factor_of(const struct unit *unit, const char *suffix)
{
    for (;; unit++) {
        for (size_t i = 0; i < COUNT_OF(unit->spellings) && unit->spellings[i]; i++)
            if (strcasecmp(suffix, unit->spellings[i]) == 0)
                return unit->factor;
        if (unit->factor == 1)
            return *suffix ? 0 : 1;
    }
}

/* Takes digits off the front of the text, and YAML's underscores between them. */
static bool take_digits(const char **text, uint64_t *value, uint64_t *scale)
{
    const char *start = *text;
    for (; isdigit((unsigned char)**text) || (**text == '_' && *text > start); ++*text) {
        if (**text == '_')
            continue;
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, **text - '0', value))
            return false;
        if (scale && __builtin_mul_overflow(*scale, 10, scale))
            return false;
    }
    return *text > start;
}

/* A fraction needs a larger unit ("1.5s"), because a bare "1.000" may mean one or a thousand. */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
    uint64_t digits = 0, scale = 1;
    if (!take_digits(&text, &digits, NULL))
        return false;
    if (*text == '.') {
        text++;
        if (!take_digits(&text, &digits, &scale))
            return false;
    }
    uint64_t factor = factor_of(units, text + strspn(text, " "));
    if (factor == 0 || (scale > 1 && factor == 1) || __builtin_mul_overflow(digits, factor, value))
        return false;
    *value = *value / scale + (*value % scale > 0); /* rounded up, since 0 often means "no limit" */
    return true;
}

static bool parse_choice(const char *text, const char *const *choices, uint64_t *index)
{
    for (*index = 0; choices[*index]; ++*index)
        if (spelling_matches(text, choices[*index]))
            return true;
    return false;
}

static bool parse_number(const struct setting *setting, const char *text, uint64_t *value)
{
    uint64_t index;
    bool known;
    switch (setting->type) {
    case SETTING_BOOLEAN:
        known = parse_choice(text, booleans, &index);
        *value = index % 2;
        return known;
    case SETTING_CHOICE:
        known = parse_choice(text, setting->choices, &index);
        *value = setting->min + index;
        return known;
    default:
        return parse_quantity(text, units_of[setting->type], value) && *value >= setting->min &&
               *value <= setting->max;
    }
}

static void store_number(void *field, size_t size, uint64_t value)
{
    if (size == sizeof(bool))
        *(bool *)field = value;
    else if (size == sizeof(uint16_t))
        *(uint16_t *)field = (uint16_t)value;
    else if (size == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)value;
    else if (size == sizeof(uint64_t))
        *(uint64_t *)field = value;
}

static void explain(const struct setting *setting, const char *text, struct setting_text *problem)
{
    static const char *const kinds[] = {
        [SETTING_BOOLEAN] = "",
        [SETTING_COUNT] = "a whole number from ",
        [SETTING_MILLISECONDS] = "milliseconds, or a time such as 2s, from ",
        [SETTING_SECONDS] = "seconds, or a time such as 12h, from ",
        [SETTING_SIZE] = "bytes, or a size such as 64MiB, from ",
        [SETTING_CHOICE] = "one of ",
    };
    struct suggestion suggestion = {.typed = text};
    for (const char *const *choice = setting->choices; choice && *choice; choice++)
        spelling_offer(&suggestion, *choice);
    append(problem, "expected %s%s", kinds[setting->type], setting_describe(setting).text);
    if (suggestion.best)
        append(problem, " (did you mean \"%s\"?)", suggestion.best);
}

bool setting_parse(const struct setting *setting, const char *text, void *record,
                   struct setting_text *problem)
{
    void *field = (char *)record + setting->offset;
    uint64_t value = 0;
    problem->text[0] = '\0';
    if (setting->type == SETTING_TEXT) {
        *(const char **)field = text;
    } else if (setting->type == SETTING_ADDRESS) {
        const char *wrong = address_parse(text, field);
        append(problem, "%s", wrong ? wrong : "");
    } else if (setting->type != SETTING_CUSTOM) {
        if (parse_number(setting, text, &value))
            store_number(field, setting->size, value);
        else
            explain(setting, text, problem);
    }
    return problem->text[0] == '\0';
}

/* A bare number is in doubt if it would be nearer to the default, by ratio, in the unit that other programs
 * take: seconds for a time, and megabytes for a size. Whole thousands are surely meant as milliseconds. */
bool setting_doubt(const struct setting *setting, const char *text, struct setting_text *doubt)
{
    bool is_time = setting->type == SETTING_MILLISECONDS;
    uint64_t value, usual;
    if ((!is_time && setting->type != SETTING_SIZE) || !setting->preset ||
        !parse_quantity(text, units_of[SETTING_COUNT], &value) ||
        !parse_quantity(setting->preset, units_of[setting->type], &usual))
        return false;
    uint64_t factor = is_time ? 1000 : MIB, root_of_factor = is_time ? 32 : KIB;
    if (value == 0 || value > setting->max / factor || value * root_of_factor > usual ||
        (is_time && value % 1000 == 0))
        return false;
    snprintf(doubt->text, sizeof doubt->text,
             "%" PRIu64 " means %" PRIu64 " %s%s: write %" PRIu64 "%s, or %" PRIu64 "%s if that is meant",
             value, value, is_time ? "millisecond" : "byte", value == 1 ? "" : "s", value,
             is_time ? "s" : "MiB", value, is_time ? "ms" : "B");
    return true;
}

void setting_preset(const struct setting *setting, void *record)
{
    struct setting_text problem;
    bool valid = !setting->preset || setting_parse(setting, setting->preset, record, &problem);
    INVARIANT(valid);
}

static void append_quantity(struct setting_text *out, const struct unit *unit, uint64_t value)
{
    while (value % unit->factor != 0)
        unit++;
    append(out, "%" PRIu64 "%s", value / unit->factor, value > 0 ? unit->spellings[0] : "");
}

struct setting_text setting_describe(const struct setting *setting)
{
    struct setting_text out = {""};
    switch (setting->type) {
    case SETTING_BOOLEAN:
        return (struct setting_text){"true or false"};
    case SETTING_TEXT:
        return (struct setting_text){"text"};
    case SETTING_ADDRESS:
        return (struct setting_text){"host:port"};
    case SETTING_CUSTOM:
        return out;
    case SETTING_CHOICE:
        for (const char *const *choice = setting->choices; *choice; choice++)
            append(&out, "%s%s", choice == setting->choices ? "" : ", ", *choice);
        return out;
    default:
        append_quantity(&out, units_of[setting->type], setting->min);
        append(&out, " to ");
        append_quantity(&out, units_of[setting->type], setting->max);
        return out;
    }
}

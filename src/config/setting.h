/* A setting is one row of a table. It says how the user's text becomes a field of a struct, and the
 * parser, the messages, --help and the manual all follow from it. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

enum setting_type {
    SETTING_BOOLEAN,
    SETTING_COUNT,
    SETTING_MILLISECONDS,
    SETTING_SECONDS,
    SETTING_SIZE,
    SETTING_CHOICE,  /* an enum, in which the first choice has the value `min` */
    SETTING_TEXT,    /* the field points at the text that it was given */
    SETTING_ADDRESS, /* a struct address */
    SETTING_CUSTOM,  /* read by the table's owner */
};

struct setting {
    const char *name;
    size_t offset, size; /* of the field; with a size of 0 the value is checked and dropped */
    enum setting_type type;
    uint64_t min, max;
    const char *const *choices; /* ends with NULL */
    const char *preset;         /* the default as a user would write it; NULL leaves the field zero */
    const char *manual;
};

/* A row is {name, field, type, default, manual}, and these spell its field and its type. */
#define FIELD_OF(record, member) offsetof(record, member), sizeof(((record *)0)->member)
#define NO_FIELD 0, 0
#define AS_BOOLEAN SETTING_BOOLEAN, 0, 1, NULL
#define AS_COUNT(min, max) SETTING_COUNT, min, max, NULL
#define AS_MILLISECONDS(min) SETTING_MILLISECONDS, min, INT32_MAX, NULL
#define AS_SECONDS(min, max) SETTING_SECONDS, min, max, NULL
#define AS_SIZE(min, max) SETTING_SIZE, min, max, NULL
#define AS_CHOICE(first, choices) SETTING_CHOICE, first, 0, choices
#define AS_TEXT SETTING_TEXT, 0, 0, NULL
#define AS_ADDRESS SETTING_ADDRESS, 0, 0, NULL
#define AS_CUSTOM SETTING_CUSTOM, 0, 0, NULL

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

struct setting_text {
    char text[512];
};

/* Stores the value in the setting's field of `record`, or else says what is wrong with it. */
MUST_CHECK bool setting_parse(const struct setting *setting, const char *text, void *record,
                              struct setting_text *problem);
/* Whether a valid value seems to have been written with another unit in mind. If so, `doubt` says so. */
bool setting_doubt(const struct setting *setting, const char *text, struct setting_text *doubt);
void setting_preset(const struct setting *setting, void *record);

/* The values that the setting takes, in words, such as "1 to 64". */
struct setting_text setting_describe(const struct setting *setting);

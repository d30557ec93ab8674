/* The daemon's flags. One table drives getopt_long(), --help, the environment and the manual. */
#pragma once

#include "config/setting.h"

enum { FLAGS_MAX = 64 };

enum flag_reach { FLAG_OR_VARIABLE, FLAG_ONLY };

struct flag {
    char letter;          /* 0 if it has only its long name */
    const char *argument; /* what --help calls its value; NULL if it takes none */
    enum flag_reach reach;
    struct setting setting; /* a field of struct options */
};

/* Ends with a row that has no name. */
extern const struct flag flags[];

struct flag_variable {
    char name[64];
};

/* MCRING_<NAME> */
struct flag_variable flag_variable(const struct flag *flag);
void flags_print_help(void);

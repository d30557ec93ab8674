#include "ctl/amount.h"

#include <math.h>
#include <stdio.h>

struct unit {
    const char *suffix;
    double size;
};

/* The units rise, and end with one that has no suffix. */
static struct amount in_units(double value, const struct unit *unit)
{
    struct amount amount = {"-"};
    while (unit[1].suffix && value >= unit[1].size)
        unit++;
    value /= unit->size;
    int decimals = value >= 100 || value == floor(value) ? 0 : 1;
    if (!isnan(value))
        snprintf(amount.text, sizeof amount.text, "%.*f%s", decimals, value, unit->suffix);
    return amount;
}

struct amount amount_count(double count)
{
    return in_units(count, (const struct unit[]){{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {0}});
}

struct amount amount_bytes(double bytes)
{
    static const struct unit units[] = {
        {" B", 1}, {" KiB", 1 << 10}, {" MiB", 1 << 20}, {" GiB", 1 << 30}, {0}};
    return in_units(bytes, units);
}

struct amount amount_time(double seconds)
{
    static const struct unit units[] = {{" us", 1e-6}, {" ms", 1e-3}, {" s", 1}, {" min", 60},
                                        {" h", 3600},  {" d", 86400}, {0}};
    return in_units(seconds, seconds == 0 ? &units[2] : units);
}

struct amount amount_progress(double fraction)
{
    static const char full[] = "##############################";
    struct amount amount;
    int width = (int)sizeof full - 1;
    snprintf(amount.text, sizeof amount.text, "[%-*.*s] %3d%%", width, (int)(fraction * width), full,
             (int)(100 * fraction));
    return amount;
}

struct amount amount_percent(double fraction)
{
    struct amount amount = {"-"};
    if (!isnan(fraction))
        snprintf(amount.text, sizeof amount.text, "%.2f%%", 100 * fraction);
    return amount;
}

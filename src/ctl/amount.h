/* Figures in a few characters, for people. NaN is "-". */
#pragma once

struct amount {
    char text[48];
};

struct amount amount_count(double count);
struct amount amount_bytes(double bytes);
struct amount amount_percent(double fraction);
struct amount amount_time(double seconds);
/* A bar and a percentage, for a fraction from 0 to 1. */
struct amount amount_progress(double fraction);

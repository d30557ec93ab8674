/* Figures in a few characters, for people. NaN is "-". */
#pragma once

struct amount {
    char text[32];
};

struct amount amount_count(double count);
struct amount amount_bytes(double bytes);
struct amount amount_time(double seconds);

#!/bin/sh
# Fails if a folder of src includes a header from a folder that comes after it in this list.
set -eu
layers="base protocol placement config net ring backend routing frontend store jobs daemon admin ctl"

find src -mindepth 2 -name '*.[ch]' -exec awk -v layers="$layers" '
    BEGIN { for (i = split(layers, names, " "); i > 0; i--) rank[names[i]] = i }
    FNR == 1 { split(FILENAME, own, "/") }
    /^#include ".*\// {
        split($2, used, "[\"/]")
        if (!(used[2] in rank) || rank[used[2]] > rank[own[2]]) {
            printf "%s:%d: %s may not include %s; the order is: %s\n", FILENAME, FNR, own[2], $2, layers
            wrong = 1
        }
    }
    END { exit wrong }' {} +

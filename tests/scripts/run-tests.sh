#!/bin/bash
# Runs Check programs side by side, since they mostly wait, and adds up their summaries.
set -u

export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
export TSAN_OPTIONS=${TSAN_OPTIONS:-halt_on_error=1:suppressions=$PWD/tests/sanitizer/thread-suppressions.txt}

# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\n' "$@" | xargs -P "${TEST_JOBS:-$((3 * $(nproc)))}" -I {} bash -c '
    "$1" >"$1.log" 2>&1 </dev/null
    status=$?
    echo "$1: exit status $status after $SECONDS s" >>"$1.log"
    flock "$0" cat "$1.log"' "$0" {}

# The failures again, where a long log ends.
grep -hE '^[^ ]+:[0-9]+:[EF]:|: exit status [1-9]' "${@/%/.log}" </dev/null

# A program that ends badly without reporting a failure counts as one.
awk 'FNR == 1 { reported = 0 }
     /^[0-9]+%: Checks: / { passed += $3 - $5 - $7; reported += $5 + $7 }
     index(FILENAME, substr($1, 1, length($1) - 1)) == 1 && / exit status / {
         failed += reported ? reported : $4 != 0
     }
     END { printf "%d passed, %d failed\n", passed, failed; exit failed || !passed }' "${@/%/.log}" </dev/null

#!/bin/bash
# Prints a manual page, with its commands and flags taken from the program's own --help.
# Usage: render.sh TEMPLATE PROGRAM
set -euo pipefail

template=$1 program=$2

escape() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g'
}

# Each flag of a --help text becomes a tagged paragraph.
flags() {
    escape | sed -En '/^ +\\-/ {
        s/^ +((\\-., )?[^ ]+)( [A-Z][A-Z:,|]*)? +(.*)/.TP\n\\fB\1\\fI\3\\fR\n\\\&\4/
        s/\[([^]]*)\]$/Default: \1./
        p
    }'
}

commands() {
    for command in $("$program" --help | awk '/^  [a-z]/ { print $1 }'); do
        help=$("$program" "$command" --help)
        escape <<<"$help" | sed -En -e '1s/^Usage: (.*)/.SS "\1"/p' -e '2,$s/^[^ ]/\\\&&/p'
        flags <<<"$help"
    done
}

version=$("$program" --version)
while IFS= read -r line; do
    case $line in
    @FLAGS@) "$program" --help | flags ;;
    @COMMANDS@) commands ;;
    *) printf '%s\n' "${line//@VERSION@/$version}" ;;
    esac
done <"$template"

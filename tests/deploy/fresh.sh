#!/bin/bash
# Follows a newcomer: in a minimal system with only git and make added, clones the last commit, and runs
# `make demo` and `make test`, which must install all that they need.
# shellcheck source=tests/deploy/common.sh
. tests/deploy/common.sh
need_root

in_clone() {
    "${nspawn[@]}" --as-pid2 --chdir /root/mcring "$@" </dev/null
}

git_clones_it_into_a_system_with_no_compiler() {
    make_tree minimal
    apt_in_tree install git make
    [[ ! -e $tree/usr/bin/cc ]]
    quietly git bundle create "$tree/root/mcring.bundle" HEAD
    quietly "${nspawn[@]}" git clone /root/mcring.bundle /root/mcring </dev/null
    in_clone git log --oneline --max-count 1 | cat
}

demo_has_started_or_ended() {
    grep 'Ctrl-C' "$scratch/demo" || ! kill -0 "$demo"
}

make_demo_runs_and_its_example_works() {
    "${nspawn[@]}" --as-pid2 --chdir /root/mcring make demo </dev/null >"$scratch/demo" 2>&1 &
    demo=$!
    defer "kill $demo 2>/dev/null"
    patience=900 await demo_has_started_or_ended
    example=$(grep 'printf.*| nc ' "$scratch/demo") || fail "the demo said: $(cat "$scratch/demo")"
    expect_in "$(timeout 60 chroot "$tree" sh -c "$example")" $'STORED\r\nVALUE greeting 0 5\r\nhello'
    kill -TERM "$demo"
    wait "$demo" || true
}

make_test_passes() {
    quietly in_clone make test
    grep -E '^[0-9]+ passed, 0 failed' "$scratch/output"
}

check git_clones_it_into_a_system_with_no_compiler
check make_demo_runs_and_its_example_works
check make_test_passes

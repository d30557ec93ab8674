#!/bin/bash
# The quick checks, which need no privileges: what `make install` and `make dist` make, and the static files.
# shellcheck source=tests/deploy/common.sh
. tests/deploy/common.sh

build_as_given=$1 # make knows its files by this name
root="$scratch/a root"
prefix=/opt/proxy
installed=$root$prefix
config=$root/etc/mcring/mcring.yml

make_in_root() {
    quietly make "$1" BUILD="$build_as_given" DESTDIR="$root" PREFIX=$prefix
}

flags_of() {
    "$@" --help | grep -oE '^ +(-., )?--[a-z0-9-]+' | grep -o -- '--.*'
}

commands() {
    "$build/mcringctl" --help | grep -oE '^  [a-z-]+'
}

install_honours_prefix_and_destdir() {
    (umask 077 && make_in_root install)
    expect_in "$("$installed/bin/mcringctl" --version)" mcringctl
    quietly "$installed/bin/mcring" -t -c "$config"
    grep -q "^ExecStart=$prefix/bin/mcring " "$installed/lib/systemd/system/mcring.service"
    expect "$(find "$root" ! -perm -o=r)" ""
    expect "$(find "$root" -type f ! -path "$installed/*")" "$config"
}

the_installed_docs_have_no_dead_link() {
    local docs=$installed/share/doc/mcring
    "$here/links.py" "$docs"
    diff --recursive conf/monitoring "$installed/share/mcring"
    cp "$docs/README.md" "$scratch/alone.md"
    refute "$here/links.py" "$scratch" 2>/dev/null
}

the_programs_are_hardened() {
    for program in "$installed"/bin/*; do
        facts=$(readelf --wide --program-headers --dynamic --dyn-syms "$program")
        for mark in ' PIE' GNU_RELRO BIND_NOW __stack_chk_fail printf_chk; do
            [[ $facts == *"$mark"* ]] || fail "$program lacks $mark"
        done
        refute grep 'GNU_STACK.*RWE' <<<"$facts"
    done
    refute grep -E -- ' -m(arch|cpu|avx|sse)' <<<"$(make --dry-run --always-make all)"
}

the_manual_pages_have_every_flag_and_command() {
    for program in mcring mcringctl; do
        LC_ALL=C.UTF-8 MANWIDTH=200 man --warnings --local-file "$installed/share/man/man1/$program.1" \
            >"$scratch/$program.txt" 2>"$scratch/warnings"
        expect "$(cat "$scratch/warnings")" ""
    done
    for flag in $(flags_of "$build/mcring"); do
        grep -qE -- "^ +(-., )?$flag( |$)" "$scratch/mcring.txt" || fail "mcring(1) lacks $flag"
    done
    for command in $(commands); do
        section=$(sed -n "/^   mcringctl $command\b/,/--help/p" "$scratch/mcringctl.txt")
        for flag in $(flags_of "$build/mcringctl" "$command"); do
            expect_in "$section" " $flag"
        done
    done
}

# Prints what Tab offers after these words, the last of which is being typed.
offers() (
    set +eu
    # shellcheck source=conf/mcring.bash
    . "$installed/share/bash-completion/completions/$1"
    # shellcheck disable=SC2317 # the completion calls it
    compopt() { echo "$2"; }
    PATH=$installed/bin:$PATH COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _mcring_complete "$1" "${*: -1}" "${*: -2:1}"
    printf '%s\n' "${COMPREPLY[@]}"
)

completion_offers_every_flag_and_command() {
    expect "$(offers mcring --)" "$(flags_of "$build/mcring")"
    for command in $(commands); do
        expect_in "$(offers mcringctl "${command%?}")" "$command"
        expect "$(offers mcringctl "$command" --)" "$(flags_of "$build/mcringctl" "$command")"
    done
    expect "$(offers mcring -c '')" default
    expect "$(offers mcring --state-dir = '')" dirnames
    expect "$(offers mcring --threads '')" ""
    expect "$(offers mcringctl plan '')" default
}

the_units_are_valid_and_confined() {
    quietly make install BUILD="$build_as_given" PREFIX="$scratch/live" SYSCONFDIR="$scratch/live/etc"
    local units=$scratch/live/lib/systemd/system
    MANPATH=$scratch/live/share/man quietly systemd-analyze verify --recursive-errors=no "$units"/mcring.*
    quietly systemd-analyze security --offline=true --threshold=20 "$units/mcring.service"
    expect "$(sed -n 's/^User=//p' "$units/mcring.service")" \
        "$(awk '$1 == "u" { print $2 }' "$scratch/live/lib/sysusers.d/mcring.conf")"
    expect "$(sed -n 's/^ListenStream=//p' "$units/mcring.socket")" "$(awk '$1 == "listen:" { print $2 }' "$config")"
}

an_edited_config_outlasts_install_and_uninstall() {
    echo '# mine' >>"$config"
    make_in_root install
    make_in_root uninstall
    expect "$(find "$root" ! -type d)" "$config"
    expect "$(tail -n 1 "$config")" '# mine'
    rm "$config"
    make_in_root install
    make_in_root uninstall
    expect "$(find "$root" ! -type d)" ""
}

the_compose_file_is_valid_and_publishes_one_port_on_loopback() {
    docker-compose --file docker/compose.yaml config >"$scratch/compose"
    expect "$(grep -cE 'published:|:[0-9]+/tcp' "$scratch/compose")" 1
    grep -q 127.0.0.1 "$scratch/compose"
    quietly "$build/mcring" -t --servers "$(sed -n 's/ *MCRING_SERVERS: //p' "$scratch/compose" | sort -u)"
    expect "$(grep -c 'MCRING_ETCD: https://' "$scratch/compose")" 3
    grep -q -- --client-cert-auth "$scratch/compose"
}

the_manifests_agree_with_each_other_and_the_proxy() {
    "$here/manifests.py" >"$scratch/arguments"
    quietly xargs --arg-file "$scratch/arguments" "$build/mcring" -t -c docker/kubernetes/pools.yml
}

check install_honours_prefix_and_destdir
check the_installed_docs_have_no_dead_link
check the_programs_are_hardened
check the_manual_pages_have_every_flag_and_command
check completion_offers_every_flag_and_command
check the_units_are_valid_and_confined
check an_edited_config_outlasts_install_and_uninstall
check the_compose_file_is_valid_and_publishes_one_port_on_loopback
check the_manifests_agree_with_each_other_and_the_proxy

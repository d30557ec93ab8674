# What the deployment checks share. Each runs from the repository's root, with the build folder as $1.
# shellcheck shell=bash
set -euo pipefail

build=$(realpath "$1")
here=$PWD/tests/deploy
scratch=$(mktemp -d /var/tmp/mcring-deploy.XXXXXX)
undo=()

# Commands to run at the end, latest first.
defer() {
    undo=("$*" "${undo[@]}")
}

clean_up() {
    for command in "${undo[@]}"; do
        eval "$command" || true
    done
    rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Runs a function whose name says what must hold. Its first failing command ends the script.
check() {
    trap '((BASH_SUBSHELL)) || echo "FAILED: ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
    set -E
    "$@"
    echo "ok: ${*//_/ }"
}

expect() {
    [[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\" (line ${BASH_LINENO[0]})"
}

expect_in() {
    [[ $1 == *"$2"* ]] || fail "expected \"$2\" in \"$1\" (line ${BASH_LINENO[0]})"
}

refute() {
    if "$@"; then fail "this should have failed: $*"; fi
}

await() {
    local give_up=$((SECONDS + ${patience:-60}))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < give_up)) || fail "never came true: $*"
        sleep 0.1
    done
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$scratch/output" 2>&1 || { cat "$scratch/output" >&2 && fail "$*"; }
}

need_root() {
    [[ $EUID == 0 ]] || fail "this check makes containers, and so must run as root"
}

# Prints the path of a tarball of a minimal system with these packages, of the host's own release and from
# the host's own mirror. It is kept until `make clean`.
base_tarball() {
    local tarball=$build/deploy/$1.tar suite mirror
    if [[ ! -e $tarball ]]; then
        suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
        # shellcheck disable=SC2016 # apt expands this
        mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $suite" 'Component: main' | sed -n 1p)
        [[ $mirror ]] || fail "apt knows no mirror for $suite: run apt-get update"
        mkdir -p "$build/deploy"
        quietly mmdebstrap --variant=apt --format=tar ${2:+--include="$2"} "$suite" "$tarball.part" "$mirror"
        mv "$tarball.part" "$tarball"
    fi
    echo "$tarball"
}

# A booted container leaves empty cgroups within its own, and a half-removed set stops the next from starting.
remove_cgroups() {
    find /sys/fs/cgroup/{,systemd/,unified/}{payload,supervisor} -depth -type d -delete 2>/dev/null
}

# Unpacks such a system as $tree, and sets $nspawn to the command that enters it.
make_tree() {
    local tarball
    tarball=$(base_tarball "$@")
    # The container's name and cgroups are fixed, so runs take turns.
    exec {turn}>/run/lock/mcring-check
    flock "$turn"
    tree=$scratch/tree
    mkdir "$tree"
    tar --extract --file "$tarball" --directory "$tree" --exclude='./dev/*'
    printf '127.0.0.1 localhost\n::1 localhost\n' >"$tree/etc/hosts"
    nspawn=(systemd-nspawn --quiet --directory "$tree" --register=no --link-journal=no --console=pipe
        --machine mcring-check --resolv-conf=replace-host --timezone=off)
    # Without systemd on the host, nobody makes a unit for the container or tidies its cgroups.
    if [[ ! -d /run/systemd/system ]]; then
        nspawn+=(--keep-unit)
        defer remove_cgroups
    fi
}

apt_in_tree() {
    quietly "${nspawn[@]}" apt-get update </dev/null
    quietly "${nspawn[@]}" --setenv DEBIAN_FRONTEND=noninteractive \
        apt-get --yes --no-install-recommends "$@" </dev/null
}

# Stores a key and reads it back, at a port on loopback. Any further words are a command to run this under.
expect_a_key_is_served() {
    "${@:2}" "$here/client.py" store "$1"
}

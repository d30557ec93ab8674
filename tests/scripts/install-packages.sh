#!/bin/sh
# Installs those of the named Debian or Ubuntu packages that are missing, after saying which.
set -eu

# Elsewhere the packages have other names, and the build says what it lacks.
command -v apt-get >/dev/null || exit 0

missing=
for package; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing missing packages with ${sudo:+sudo }apt-get:$missing"

apt_get() {
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

# Debian starts etcd as a service, which nothing here uses. One that was there before is not ours to stop.
stops_etcd=
case "$missing " in
*" etcd-server "*) [ ! -d /run/systemd/system ] || systemctl cat etcd >/dev/null 2>&1 || stops_etcd=yes ;;
esac

# One unreachable source fails the update, though the others may well hold all that is needed.
apt_get update || true
# shellcheck disable=SC2086 # one word per package
apt_get install --no-install-recommends $missing >/dev/null
[ -z "$stops_etcd" ] || $sudo systemctl disable --now etcd

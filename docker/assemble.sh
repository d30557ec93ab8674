#!/bin/bash
# Lays out a root file system that holds the given programs, the libraries they load, and nothing else.
# Usage: assemble.sh ROOT PROGRAM...
set -euo pipefail

root=$1
shift
user=11211

install -D --target-directory "$root/usr/bin" "$@"
install -d "$root/etc/mcring" "$root/var/lib/dpkg/status.d"
install -d -m 1777 "$root/tmp"
install -d -o $user -g $user "$root/var/lib/mcring"
echo "mcring:x:$user:$user::/var/lib/mcring:/nonexistent" >"$root/etc/passwd"
echo "mcring:x:$user:" >"$root/etc/group"
cp --dereference /etc/os-release "$root/etc"

libraries=$(ldd "$@" | awk '/^\t/' | grep -o '/[^ ]*' | sort -u)
for library in $libraries; do
    install -D "$library" "$root$library"
done

# Each package's record and licence go along, so that a scanner can tell which versions are inside.
for file in $libraries /bin/sleep; do
    package=$(dpkg-query --search "*$(realpath "$file" | sed 's|^/usr||')" | tail -n 1 | cut -d : -f 1)
    dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
    install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
done

#!/bin/bash
# Builds the Debian package from the source tarball, and installs it in a minimal system with no systemd.
# shellcheck source=tests/deploy/common.sh
. tests/deploy/common.sh
need_root

the_tarball_builds_a_package_without_git() {
    mkdir "$scratch/bin"
    ln -s /bin/false "$scratch/bin/git"
    PATH=$scratch/bin:$PATH quietly make deb BUILD="$build"
}

lintian_finds_no_error() {
    quietly lintian --fail-on error "$build"/deb/*.changes
}

its_docs_have_no_dead_link() {
    dpkg-deb --extract "$build"/deb/mcring_*.deb "$scratch/unpacked"
    "$here/links.py" "$scratch/unpacked/usr/share/doc/mcring"
    diff --recursive conf/monitoring "$scratch/unpacked/usr/share/mcring"
}

apt_installs_it_in_a_clean_system() {
    make_tree minimal
    cp "$build"/deb/mcring_*.deb "$tree/root/mcring.deb"
    apt_in_tree install /root/mcring.deb memcached
}

the_installed_proxy_serves_a_key_with_its_default_config() {
    # shellcheck disable=SC2016 # the inner shell expands these
    expect_in "$(timeout 60 "${nspawn[@]}" --private-network --as-pid2 bash -c '
        await_port() { until (: <>/dev/tcp/127.0.0.1/$1) 2>/dev/null; do sleep 0.1; done; }
        memcached -u nobody -l 127.0.0.1 & await_port 11211
        mcring --verbose 4 & await_port 22121
        exec 3<>/dev/tcp/127.0.0.1/22121
        printf "set k 0 0 5\r\nhello\r\nget k\r\nquit\r\n" >&3
        cat <&3' </dev/null)" $'STORED\r\nVALUE k 0 5\r\nhello\r\nEND'
}

check the_tarball_builds_a_package_without_git
check lintian_finds_no_error
check its_docs_have_no_dead_link
check apt_installs_it_in_a_clean_system
check the_installed_proxy_serves_a_key_with_its_default_config

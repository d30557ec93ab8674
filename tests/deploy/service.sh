#!/bin/bash
# Boots a real systemd in a container with a network of its own, installs the package there, and works it.
# shellcheck source=tests/deploy/common.sh
. tests/deploy/common.sh
need_root

port=22121
packages=("$build"/deb/mcring_*.deb)
[[ -e ${packages[0]} ]] || fail "there is no package yet: run make deb"

inside() {
    nsenter --target "$init" --all env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@" </dev/null
}

# Runs a program of the host's on the container's network.
beside() {
    nsenter --target "$init" --net "$@"
}

property() {
    inside systemctl show mcring.service --value --property "$1"
}

has() {
    [[ $(property "$1") == *"$2"* ]]
}

# The host's number for the container's process of this name.
pid_of() {
    pgrep --parent "$init" --exact "$1"
}

write_config() {
    printf 'cache: {listen: "%s", timeout: 60s, probe_timeout: 60s, %s}\n' \
        "$1" "${2:-servers: [\"127.0.0.1:11211\"]}" >"$tree/etc/mcring/mcring.yml"
}

# The limit on starts is for crashes, and these checks restart faster than any operator.
restart() {
    inside systemctl reset-failed mcring.service
    inside systemctl restart mcring.service
}

shut_down() {
    [[ ${passed-} ]] || inside journalctl --no-pager --lines 40 --unit mcring >&2
    kill -TERM "$container"
    wait "$container"
}

boot() {
    make_tree systemd systemd,systemd-sysv,dbus,libnss-systemd
    cp "${packages[0]}" "$tree/root/mcring.deb"
    apt_in_tree satisfy memcached "$(dpkg-deb --field "${packages[0]}" Depends)"
    "${nspawn[@]}" --boot --private-network </dev/null >"$scratch/boot.log" 2>&1 &
    container=$!
    defer shut_down
    await pgrep --parent $container --exact systemd
    init=$(pgrep --parent $container --exact systemd)
    await inside systemctl is-active multi-user.target
    await inside bash -c ': <>/dev/tcp/127.0.0.1/11211'
}

installing_the_package_starts_a_proxy_that_serves_a_key() {
    quietly inside dpkg --install /root/mcring.deb
    expect "$(property ActiveState)" active
    expect_a_key_is_served $port beside
    await has StatusText '1 of 1 servers up'
    expect_in "$(inside mcringctl status)" 127.0.0.1:11211
    refute inside systemctl --quiet is-active mcring.socket
}

it_runs_confined() {
    local status
    status=$(cat "/proc/$(pid_of mcring)/status")
    expect_in "$status" $'CapBnd:\t0000000000000000'
    expect_in "$status" $'Seccomp:\t2'
    refute grep -P '^Uid:\t0\t' <<<"$status"
    expect "$(inside stat --dereference --format %u /var/lib/mcring /run/mcring | uniq)" "$(property UID)"
    quietly inside systemd-analyze security --threshold=20 mcring.service
    grep Overall "$scratch/output"
}

a_bad_file_fails_the_reload_and_changes_nothing() {
    local before
    before=$(property MainPID)
    write_config 127.0.0.1:22122 'timout: 5'
    refute inside systemctl reload mcring 2>/dev/null
    await has StatusText 'the last reload failed'
    await inside sh -c 'journalctl --unit mcring | grep timout'
    expect_a_key_is_served $port beside
    expect "$(property MainPID)" "$before"
}

a_good_file_is_in_force_when_the_reload_returns() {
    write_config 127.0.0.1:22122 'servers: ["localhost:11211"]'
    inside systemctl reload mcring
    expect_a_key_is_served 22122 beside
    refute expect_a_key_is_served $port beside 2>/dev/null
    expect "$(property ActiveState)" active
}

a_restart_follows_the_config_to_new_addresses() {
    for host in 127.0.0.1 0.0.0.0 127.0.0.1; do
        write_config $host:$port
        restart
        expect "$(beside ss -Htln 'sport = :22121 or sport = :22122' | awk '{ print $4 }')" $host:$port
        expect_a_key_is_served $port beside
    done
}

# Whether bytes wait unread at this port.
is_queued_at() {
    beside ss -Htn state established "sport = :$1" | awk -v least="$2" '$1 >= least { n++ } END { exit !n }'
}

a_restart_answers_what_it_has_read_and_holds_newcomers() {
    local server early late restarting
    server=$(pid_of memcached)
    kill -STOP "$server"
    expect_a_key_is_served $port beside &
    early=$!
    await is_queued_at 11211 40 # longer than a probe
    restart &
    restarting=$!
    await has ActiveState deactivating
    expect_a_key_is_served $port beside &
    late=$!
    await is_queued_at $port 1
    kill -CONT "$server"
    wait $early
    wait $restarting
    wait $late
}

under_load() {
    local load before
    touch "$scratch/loading"
    beside "$here/client.py" load $port "$scratch/loading" >"$scratch/load" &
    load=$!
    await grep started "$scratch/load"
    for _ in {1..5}; do
        before=$(property MainPID)
        "$@"
        [[ $(property MainPID) != "$before" ]] || fail "the proxy did not restart"
        await has StatusText 'servers up'
    done
    rm "$scratch/loading"
    wait $load
    tail -n 1 "$scratch/load" && rm "$scratch/load"
}

upgrade() {
    inside systemctl reset-failed mcring.service
    quietly inside dpkg --install /root/mcring.deb
}

restarts_under_load_refuse_nobody() {
    under_load restart
}

upgrades_under_load_refuse_nobody() {
    under_load upgrade
}

as_nobody() {
    inside setpriv --reuid nobody --regid nogroup --clear-groups "$@"
}

nobody_is_served_at() {
    # shellcheck disable=SC2016 # Perl expands these
    expect "$(as_nobody perl -MIO::Socket::UNIX -e '
        my $proxy = IO::Socket::UNIX->new($ARGV[0]) or die "$ARGV[0]: $!\n";
        print $proxy "set k 0 0 2\r\nhi\r\nget k\r\nquit\r\n";
        print <$proxy>' "$1")" $'STORED\r\nVALUE k 0 2\r\nhi\r\nEND\r'
}

any_user_reaches_a_unix_socket_which_outlasts_a_restart() {
    local socket=/run/mcring/cache.sock before
    write_config "$socket 0666"
    restart
    nobody_is_served_at $socket
    before=$(inside stat --format '%i %y' $socket)
    restart
    expect "$(inside stat --format '%i %y' $socket)" "$before"
    nobody_is_served_at $socket
    expect_in "$(as_nobody mcringctl status 2>&1)" 'ermission denied'
    refute as_nobody ls /var/lib/mcring/ 2>/dev/null
    write_config 127.0.0.1:$port
    restart
}

is_a_server() {
    [[ $(inside mcringctl status) == *"$1"* ]]
}

# Two name servers know the name. The first gives an address where no memcached listens.
a_new_name_server_is_asked_after_a_reload_and_without_one() {
    local last
    for last in 2 1; do
        beside dnsmasq --conf-file=/dev/null --listen-address=127.0.1.$last --bind-interfaces --no-resolv \
            --no-hosts --local=/#/ --host-record=cache.test,127.0.0.$last --pid-file="$scratch/dns$last.pid"
        await test -s "$scratch/dns$last.pid"
        defer kill "$(cat "$scratch/dns$last.pid")"
    done
    for interval in 1h 100ms; do
        echo 'nameserver 127.0.1.2' >"$tree/etc/resolv.conf"
        write_config 127.0.0.1:$port "dns_interval: $interval, servers: [\"dns+cache.test:11211\"]"
        restart
        is_a_server 127.0.0.2:11211
        echo 'nameserver 127.0.1.1' >"$tree/etc/resolv.conf.new"
        mv "$tree/etc/resolv.conf.new" "$tree/etc/resolv.conf"
        if [[ $interval == 1h ]]; then
            inside systemctl reload mcring
            is_a_server 127.0.0.1:11211
        fi
        await is_a_server 127.0.0.1:11211
        await expect_a_key_is_served $port beside
    done
    write_config 127.0.0.1:$port
    restart
}

# Release 1.0.0's unit had DynamicUser=yes.
an_upgrade_from_a_dynamic_user_keeps_the_state_and_the_port() {
    inside systemctl stop mcring.service
    inside userdel mcring
    inside sed -i 's/^User=mcring/&\nDynamicUser=yes/' "$(property FragmentPath)"
    inside systemctl daemon-reload
    restart
    expect "$(inside realpath /run/mcring)" /run/private/mcring
    inside touch /var/lib/mcring/kept
    under_load upgrade
    expect "$(inside realpath /run/mcring /var/lib/mcring)" $'/run/mcring\n/var/lib/mcring'
    expect "$(inside stat --format %U /var/lib/mcring/kept)" mcring
    grep -q ^mcring: "$tree/etc/passwd"
}

the_watchdog_replaces_a_proxy_with_one_stuck_worker() {
    local thread
    mkdir "$tree/etc/systemd/system/mcring.service.d"
    printf '[Service]\nWatchdogSec=3s\nEnvironment=MCRING_THREADS=2\nLimitCORE=0\n' \
        >"$tree/etc/systemd/system/mcring.service.d/test.conf"
    inside systemctl daemon-reload
    restart
    sleep 5 # a healthy proxy must outlast the limit
    expect "$(property NRestarts)" 0
    thread=$(grep --line-regexp --files-with-matches worker "/proc/$(pid_of mcring)"/task/*/comm | tail -n 1)
    "$here/freeze.py" "$(cut -d / -f 5 <<<"$thread")"
    expect_a_key_is_served $port beside
    expect "$(property NRestarts)" 1
    await inside sh -c 'journalctl --unit mcring | grep "Watchdog timeout"'
    rm -r "$tree/etc/systemd/system/mcring.service.d"
    inside systemctl daemon-reload
}

is_closed() {
    [[ -z $(beside ss -Htln "sport = :$port") ]]
}

a_stop_closes_the_port() {
    inside systemctl stop mcring.service
    expect "$(property Result)" success
    await is_closed
}

a_client_of_the_socket_unit_starts_the_service() {
    quietly inside systemctl enable --now mcring.socket
    expect "$(property ActiveState)" inactive
    expect_a_key_is_served $port beside
    await has ActiveState active
}

a_purge_leaves_nothing() {
    quietly inside dpkg --purge mcring
    await is_closed
    refute pid_of mcring
    expect "$(find "$tree"/{etc,usr,var/lib} -name 'mcring*')" ""
}

check boot
check installing_the_package_starts_a_proxy_that_serves_a_key
check it_runs_confined
check any_user_reaches_a_unix_socket_which_outlasts_a_restart
check a_bad_file_fails_the_reload_and_changes_nothing
check a_good_file_is_in_force_when_the_reload_returns
check a_new_name_server_is_asked_after_a_reload_and_without_one
check a_restart_follows_the_config_to_new_addresses
check a_restart_answers_what_it_has_read_and_holds_newcomers
check restarts_under_load_refuse_nobody
check upgrades_under_load_refuse_nobody
check an_upgrade_from_a_dynamic_user_keeps_the_state_and_the_port
check any_user_reaches_a_unix_socket_which_outlasts_a_restart
check the_watchdog_replaces_a_proxy_with_one_stuck_worker
check a_stop_closes_the_port
check a_client_of_the_socket_unit_starts_the_service
check restarts_under_load_refuse_nobody
check upgrades_under_load_refuse_nobody
check a_purge_leaves_nothing
passed=true

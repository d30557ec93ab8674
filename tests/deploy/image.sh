#!/bin/bash
# Builds the image with buildah, and runs it on a network of its own.
# shellcheck source=tests/deploy/common.sh
. tests/deploy/common.sh
need_root

image=localhost/mcring
network=mcring-deploy-$$

builder() {
    buildah --root "$build/deploy/images" --runroot "$scratch/run" "$@"
}

# A field of the image's config, or each item of a list on its own line.
field() {
    builder inspect --type image --format "{{.Docker.Config.$1}}" $image
}

items() {
    builder inspect --type image --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" $image | grep .
}

beside() {
    ip netns exec "$network" "$@"
}

start_beside() {
    ip netns exec "$network" "$@" &
    defer "kill $! 2>/dev/null; wait $!"
}

listens() {
    [[ $(beside ss -Hltun "sport = :$1") ]]
}

the_dockerfile_builds() {
    local base tarball
    if ! builder inspect --type image localhost/base >/dev/null 2>&1; then
        tarball=$(base_tarball minimal)
        base=$(builder from scratch)
        quietly builder add "$base" "$tarball" /
        quietly builder commit --rm "$base" localhost/base
    fi
    quietly builder build --isolation chroot --network host --pull-never --format docker --layers \
        --build-arg BASE=localhost/base --file docker/Dockerfile --tag $image .
    container=$(builder from --pull-never $image)
    defer "builder rm $container >/dev/null; builder rmi --prune >/dev/null"
    root=$(builder mount "$container")
    mapfile -t environment < <(items Env)
    mapfile -t entrypoint < <(items Entrypoint)
    mapfile -t health_check < <(items Healthcheck.Test | sed 1d)
    user=$(field User)
}

it_is_small_and_exposes_only_the_clients_port() {
    local size
    size=$(du --summarize --apparent-size --block-size=1MB "$root" | cut -f 1)
    echo "the image holds $size MB"
    ((size <= 35))
    expect "$(field ExposedPorts)" 'map[11211/tcp:{}]'
}

buildah_runs_it_as_its_user() {
    local runner proxy
    ip netns exec "$network" buildah --root "$build/deploy/images" --runroot "$scratch/run" run \
        --isolation chroot --network host --env MCRING_SERVERS=127.0.0.1:11212 "$container" -- \
        "${entrypoint[@]}" >"$scratch/log" 2>&1 &
    runner=$!
    await listens 11211
    proxy=$(beside ss -Hltnp 'sport = :11211' | grep -oP 'pid=\K[0-9]+')
    expect "$(stat --format %u:%g "/proc/$proxy")" "$user"
    [[ ${user%:*} != 0 ]]
    expect_a_key_is_served 11211 beside
    kill -TERM "$proxy"
    wait $runner
    rm "$scratch/log"
}

# Does what an engine does with --read-only, which buildah cannot: the entry point is PID 1 on a read-only
# root. $scratch/etc is mounted as /etc/mcring, and $scratch/cgroup stands in for the cgroup's files.
# Arguments are variables, then --, then the proxy's flags.
start_container() {
    local variables=()
    while [[ $1 != -- ]]; do variables+=("$1") && shift; done
    mkdir -p "$root"/{proc,dev/shm,sys/fs/cgroup} "$scratch"/{etc,cgroup}
    printf 'search shop.svc.cluster.test\nnameserver 127.0.0.1\noptions ndots:5\n' >"$root/etc/resolv.conf"
    # shellcheck disable=SC2016 # the inner shell expands these
    nsenter --net="/run/netns/$network" unshare --mount --pid --kill-child bash -ec '
        mount --bind -o ro "$0" "$0"
        mount -t proc proc "$0/proc"
        mount -t tmpfs shm "$0/dev/shm"
        mount --bind -o ro "$1/etc" "$0/etc/mcring"
        mount --bind -o ro "$1/cgroup" "$0/sys/fs/cgroup"
        exec "${@:2}"' "$root" "$scratch" env -i "${environment[@]}" "${variables[@]}" \
        "$(command -v chroot)" --userspec="$user" "$root" "${entrypoint[@]}" "${@:2}" >"$scratch/log" 2>&1 &
    engine=$!
    await grep 'is ready' "$scratch/log"
    proxy=$(pgrep --parent $engine)
    expect "$(awk '$1 == "NSpid:" { print $NF }' "/proc/$proxy/status")" 1
}

stop_container() {
    kill -TERM "$proxy"
    wait "$engine"
    rm "$scratch/log"
}

in_container() {
    env -i "${environment[@]}" "$(command -v nsenter)" --target "$proxy" --mount --net --pid --root \
        --setuid "${user%:*}" --setgid "${user#*:}" "$@"
}

it_serves_as_pid_1_on_a_read-only_root_with_one_variable() {
    start_container MCRING_SERVERS=127.0.0.1:11212,127.0.0.1:11213 --
    expect_a_key_is_served 11211 beside
    expect "$(beside ss -Hltnp | grep "pid=$proxy," | awk '{ print $4 }')" 0.0.0.0:11211
    quietly in_container "${health_check[@]}"
    stop_container
}

the_health_check_fails_when_it_reaches_no_proxy() {
    start_container MCRING_SERVERS=127.0.0.1:11212 MCRING_CONTROL_SOCKET= --
    refute in_container "${health_check[@]}" 2>/dev/null
    stop_container
}

the_thread_count_follows_the_cpu_quota() {
    for cpus in 1 2; do
        echo "${cpus}00000 100000" >"$scratch/cgroup/cpu.max"
        start_container MCRING_SERVERS=127.0.0.1:11212 --
        expect "$(cat "/proc/$proxy"/task/*/comm | grep -cx worker)" $((cpus < $(nproc) ? cpus : $(nproc)))
        stop_container
    done
}

# Sends a request to a port on the container's network, and prints the reply.
ask() {
    # shellcheck disable=SC2016 # the inner shell expands these
    beside timeout 60 bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" && printf "$1" >&3 && cat <&3' "$@"
}

the_kubernetes_settings_find_servers_by_dns() {
    local domain=memcached.shop.svc.cluster.test records=() arguments
    for i in 0 1; do
        records+=("--srv-host=_memcache._tcp.$domain,memcached-$i.$domain,$((11212 + i))"
            "--host-record=memcached-$i.$domain,127.0.0.1")
    done
    start_beside dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --no-resolv --no-hosts \
        --listen-address=127.0.0.1 --bind-interfaces --local=/#/ "${records[@]}"
    await listens 53
    cp docker/kubernetes/pools.yml "$scratch/etc/mcring.yml"
    mapfile -t arguments < <("$here/manifests.py")
    start_container -- "${arguments[@]}"
    expect_a_key_is_served 11211 beside
    expect_in "$(in_container mcringctl status)" "memcached-1.$domain"
    expect_in "$(ask 11211 'mg greeting-0 t\r\nquit\r\n')" 'HD t-1'
    for path in /readyz /healthz; do
        grep -q "path: $path" docker/kubernetes/mcring.yaml
        expect_in "$(ask 9150 "GET $path HTTP/1.0\r\nHost: 127.0.0.1:9150\r\n\r\n")" ' 200 '
    done
    in_container /usr/bin/sleep 0
    stop_container
}

check the_dockerfile_builds
check it_is_small_and_exposes_only_the_clients_port

ip netns add "$network"
defer "ip netns pids $network | xargs --no-run-if-empty kill -KILL; ip netns delete $network"
defer "! cat $scratch/log 2>/dev/null"
beside ip link set lo up
for port in 11212 11213; do
    start_beside memcached -u nobody -l 127.0.0.1 -p $port
    await listens $port
done

check buildah_runs_it_as_its_user
check it_serves_as_pid_1_on_a_read-only_root_with_one_variable
check the_health_check_fails_when_it_reaches_no_proxy
check the_thread_count_follows_the_cpu_quota
check the_kubernetes_settings_find_servers_by_dns

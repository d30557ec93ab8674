#!/bin/bash
# Runs three memcached servers and the proxy on loopback until Ctrl-C. --cluster adds etcd and two more proxies.
# Usage: demo.sh [--cluster] BUILD_FOLDER [PORT...]
# The ports are the proxy's, its admin port and the servers', and then the other proxies' and etcd's two.
set -eu

cluster=
[ "$1" != --cluster ] || { cluster=yes && shift; }

build=$1
ports=("${@:2}")
names=(a b c)
restart_seconds=10

for ((port = 22121; ${#ports[@]} < 9; port++)); do
    grep -qs "^ *[0-9]*: [0-9A-F]*:$(printf %04X "$port") [0-9A-F:]* 0A " /proc/net/tcp{,6} || ports+=("$port")
done
listen=127.0.0.1:${ports[0]}
admin=127.0.0.1:${ports[1]}
folder=$(mktemp -d /tmp/mcring-demo.XXXXXX)

clean_up() {
    trap '' INT TERM HUP
    # memcached holds nothing worth saving, and may be stopped.
    kill -KILL "${servers[@]}" || true
    kill -TERM "$proxy" "${others[@]}" || true
    wait "$proxy" "${others[@]}" || true
    kill -KILL "$etcd" || true
    wait
    rm -rf "$folder"
    printf '\nThe demo has stopped.\n'
} 2>/dev/null
servers=() died=() others=() proxy='' etcd=''
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

start_server() {
    "${MEMCACHED:-memcached}" -u nobody -l 127.0.0.1 -p "${ports[$1 + 2]}" -U 0 -t 1 -c 256 &
    servers[$1]=$!
    disown
}

await_port() {
    for _ in {1..1000}; do
        (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return
        sleep 0.02
    done
    echo "Nothing started on port $1." >&2
    exit 1
}

cat >"$folder/mcring.yml" <<END
demo:
  listen: $listen
  servers:
END
for i in 0 1 2; do
    echo "    - 127.0.0.1:${ports[i + 2]}:1 ${names[i]}" >>"$folder/mcring.yml"
    start_server $i
    await_port "${ports[i + 2]}"
done

flags=()
if [ "$cluster" ]; then
    url=http://127.0.0.1:${ports[7]} peer_url=http://127.0.0.1:${ports[8]}
    # etcd would take settings from the environment. In a session of its own, it outlives Ctrl-C until the proxies
    # have left.
    setsid env -i PATH="$PATH" ETCD_UNSUPPORTED_ARCH=arm64 etcd --data-dir "$folder/etcd" \
        --listen-client-urls "$url" --advertise-client-urls "$url" --listen-peer-urls "$peer_url" \
        --initial-advertise-peer-urls "$peer_url" --initial-cluster "default=$peer_url" >"$folder/etcd.log" 2>&1 &
    etcd=$!
    await_port "${ports[7]}"
    for i in 2 3; do
        sed "s/listen: .*/listen: 127.0.0.1:${ports[i + 3]}/" "$folder/mcring.yml" >"$folder/proxy-$i.yml"
        "$build/mcring" -c "$folder/proxy-$i.yml" --etcd "$url" --proxy-name "proxy-$i" \
            --control-socket "$folder/control-$i" 2>"$folder/proxy-$i.log" &
        others+=($!)
        await_port "${ports[i + 3]}"
    done
    flags=(--etcd "$url" --proxy-name proxy-1)
fi
"$build/mcring" -c "$folder/mcring.yml" --admin "$admin" --control-socket "$folder/control" "${flags[@]}" &
proxy=$!
await_port "${ports[0]}"

# A new cluster serves once etcd has started and a leader has been chosen.
for port in ${cluster:+"${ports[0]}" "${ports[5]}" "${ports[6]}"}; do
    for _ in {1..100}; do
        [[ $(printf 'delete greeting\r\nquit\r\n' | nc 127.0.0.1 "$port") != NOT_FOUND* ]] || continue 2
        sleep 0.1
    done
    echo "The proxy on port $port does not serve." >&2
    exit 1
done

home=$("$build/mcringctl" locate -c "$folder/mcring.yml" greeting)
for victim in 0 1 2; do
    [ "${home##*:}" != "${ports[victim + 2]}" ] || break
done

cat <<END

mcring listens on $listen, in front of three memcached servers: a, b and c.

  Status page     http://$admin/
  Config          $folder/mcring.yml
  Control socket  $folder/control

In another terminal, store a key and read it back:

  printf 'set greeting 0 0 5\r\nhello\r\nget greeting\r\nquit\r\n' | nc 127.0.0.1 ${ports[0]}

That key lives on server ${names[victim]}. Kill the server, then store the key again:

  kill ${servers[victim]}

END
[ -z "$cluster" ] || cat <<END
Two more proxies share this one's view through etcd. They listen on ports ${ports[5]} and ${ports[6]}, and log to files
beside the config. Read the key through another proxy, list the proxies, or stop etcd and see the cache serve on:

  printf 'get greeting\r\nquit\r\n' | nc 127.0.0.1 ${ports[5]}
  MCRING_CONTROL_SOCKET=$folder/control $build/mcringctl proxies
  kill -STOP $etcd     # and later, kill -CONT $etcd

END
cat <<END
The demo restarts a dead server after $restart_seconds seconds. Ctrl-C stops everything.

END

while kill -0 "$proxy" 2>/dev/null; do
    for i in 0 1 2; do
        kill -0 "${servers[i]}" 2>/dev/null && continue
        if ((SECONDS - ${died[i]:=$SECONDS} >= restart_seconds)); then
            unset "died[i]"
            start_server $i
            echo "Restarted server ${names[i]} as process ${servers[i]}."
        fi
    done
    sleep 0.2
done
wait "$proxy"

#!/bin/bash
# Runs three memcached servers and the proxy on loopback until Ctrl-C.
# Usage: demo.sh BUILD_FOLDER [PROXY_PORT ADMIN_PORT PORT_A PORT_B PORT_C]
set -eu

build=$1
ports=("${@:2}")
names=(a b c)
restart_seconds=10

for ((port = 22121; ${#ports[@]} < 5; port++)); do
    grep -qs "^ *[0-9]*: [0-9A-F]*:$(printf %04X "$port") [0-9A-F:]* 0A " /proc/net/tcp{,6} || ports+=("$port")
done
listen=127.0.0.1:${ports[0]}
admin=127.0.0.1:${ports[1]}
folder=$(mktemp -d /tmp/mcring-demo.XXXXXX)

clean_up() {
    trap '' INT TERM HUP
    # memcached holds nothing worth saving, and may be stopped.
    kill -KILL "${servers[@]}" || true
    kill -TERM "$proxy" || true
    wait
    rm -rf "$folder"
    printf '\nThe demo has stopped.\n'
} 2>/dev/null
servers=() died=() proxy=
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
"$build/mcring" -c "$folder/mcring.yml" --admin "$admin" --control-socket "$folder/control" &
proxy=$!
await_port "${ports[0]}"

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

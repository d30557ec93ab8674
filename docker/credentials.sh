#!/bin/sh
# Makes the certificates with which etcd and the proxies know each other, unless they are there already.
# Usage: credentials.sh FOLDER ETCD_HOST_NAME...
# FOLDER/etcd and FOLDER/proxy each get ca.pem, cert.pem and key.pem. The authority's key is not kept.
set -eu

[ $# -ge 2 ] || { echo "Usage: $0 FOLDER ETCD_HOST_NAME..." >&2 && exit 2; }
folder=$1
shift
[ ! -e "$folder/proxy/ca.pem" ] || exit 0

umask 077
authority=$(mktemp -d)
trap 'rm -r "$authority"' EXIT

certify() {
    home=$1
    shift
    mkdir -p "$home"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
        -keyout "$home/key.pem" -out "$home/cert.pem" "$@"
}

issue() {
    certify "$@" -CA "$authority/cert.pem" -CAkey "$authority/key.pem" -addext basicConstraints=CA:FALSE
    cp "$authority/cert.pem" "$1/ca.pem"
}

names=$(printf 'DNS:%s,' "$@")
certify "$authority" -subj "/O=mcring authority"
# A member is also a client: of its peers, and of itself through its JSON gateway.
issue "$folder/etcd" -subj /O=etcd -addext extendedKeyUsage=serverAuth,clientAuth -addext "subjectAltName=${names%,}"
# With logins on, the gateway refuses a certificate that has a common name.
issue "$folder/proxy" -subj /O=mcring -addext extendedKeyUsage=clientAuth

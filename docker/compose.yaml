# Three proxies and etcd, in front of three memcached servers:  docker compose -f docker/compose.yaml up --build
# Clients connect to 127.0.0.1:11211 from the host, or to mcring:11211, which is any proxy, from other services.
x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-memcached: &memcached
  <<: *confined
  image: memcached:1.6
  command: [memcached, --memory-limit=64]

x-etcd: &etcd
  <<: *confined
  build:
    context: ..
    dockerfile: docker/etcd.Dockerfile

x-proxy: &proxy
  <<: *confined
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    MCRING_SERVERS: cache1:11211,cache2:11211,cache3:11211
    MCRING_ETCD: https://etcd:2379
    MCRING_ETCD_CA: /credentials/proxy/ca.pem
    MCRING_ETCD_CERT: /credentials/proxy/cert.pem
    MCRING_ETCD_KEY: /credentials/proxy/key.pem
    # For metrics and the status page, uncomment this and the second port.
    # MCRING_ADMIN: 0.0.0.0:9150
  volumes: ["proxy-credentials:/credentials/proxy:ro"]
  networks:
    default: {aliases: [mcring]}
  depends_on: [cache1, cache2, cache3, etcd]

services:
  # A proxy goes by its host name in `mcringctl proxies`.
  mcring:
    <<: *proxy
    image: mcring
    hostname: mcring1
    ports:
      - 127.0.0.1:11211:11211
      # - 127.0.0.1:9150:9150
  mcring2: {<<: *proxy, hostname: mcring2}
  mcring3: {<<: *proxy, hostname: mcring3}

  cache1: *memcached
  cache2: *memcached
  cache3: *memcached

  # One member is enough on one host. It admits only clients with a certificate.
  etcd:
    <<: *etcd
    command:
      - --data-dir=/data
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      - --client-cert-auth
      - --trusted-ca-file=/credentials/etcd/ca.pem
      - --cert-file=/credentials/etcd/cert.pem
      - --key-file=/credentials/etcd/key.pem
      - --auto-compaction-retention=1h
    volumes: ["etcd-data:/data", "etcd-credentials:/credentials/etcd:ro"]
    depends_on:
      credentials: {condition: service_completed_successfully}

  credentials:
    <<: *etcd
    restart: "no"
    entrypoint: [credentials.sh, /credentials, etcd]
    tmpfs: [/tmp]
    volumes: ["etcd-credentials:/credentials/etcd", "proxy-credentials:/credentials/proxy"]

volumes:
  etcd-data:
  etcd-credentials:
  proxy-credentials:

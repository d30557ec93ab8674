# The proxy in front of three memcached servers:  docker compose -f docker/compose.yaml up --build
# Clients connect to 127.0.0.1:11211 from the host, or to mcring:11211 from other services.
x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-memcached: &memcached
  <<: *confined
  image: memcached:1.6
  command: [memcached, --memory-limit=64]

services:
  mcring:
    <<: *confined
    image: mcring
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      MCRING_SERVERS: cache1:11211,cache2:11211,cache3:11211
      # For metrics and the status page, uncomment this and the second port.
      # MCRING_ADMIN: 0.0.0.0:9150
    ports:
      - 127.0.0.1:11211:11211
      # - 127.0.0.1:9150:9150
    depends_on: [cache1, cache2, cache3]

  cache1: *memcached
  cache2: *memcached
  cache3: *memcached

main:
  listen: 127.0.0.1:11211
  hash: fnv1a_64
  hash_tag: "{}"
  distribution: ketama
  timeout: 1.5s
  max_value_size: 2MiB
  servers:
    - 127.0.0.1:11212:1 one
    - "[::1]:11213:2"
    - /run/cache.sock:1

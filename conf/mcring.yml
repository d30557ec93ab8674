# Each top-level key is a pool. twemproxy's files for memcached load as they are.
# Check this file with `mcring -t -c FILE`. docs/settings.md lists every setting.
cache:
  listen: 127.0.0.1:11211   # where clients connect
  timeout: 1000ms           # how long a server may take to reply
  auto_eject_hosts: true    # a down server's keys move to the others until it is back

  # These servers hold this pool's keys only, so mcring may flush them to prevent stale reads.
  # Set it to false if anything else stores keys on them.
  exclusive_servers: true

  # host:port[:weight] [name]. A named server keeps its keys when its address changes.
  servers:
    - 127.0.0.1:11212:1 cache1
    - 127.0.0.1:11213:1 cache2
    - 127.0.0.1:11214:1 cache3

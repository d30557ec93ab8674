# Each top-level key is a pool. twemproxy's files for memcached load as they are.
# Check this file with `mcring -t -c FILE`. docs/settings.md lists every setting.
cache:
  listen: 127.0.0.1:11211   # where clients connect
  timeout: 1000ms           # how long a server may take to reply

  # host:port[:weight] [name]. A named server keeps its keys when its address changes.
  servers:
    - 127.0.0.1:11212:1 cache1
    - 127.0.0.1:11213:1 cache2
    - 127.0.0.1:11214:1 cache3

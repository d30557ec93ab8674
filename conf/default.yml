# mcring's pools. Each top-level key is one, and twemproxy's files for memcached load as they are.
# After a change, `mcring -t` checks this file and `systemctl reload mcring` puts it in force.
# settings.md, in the manual, lists every setting.
cache:
  # Where clients connect. Anyone who can reach this address can read and change every key.
  # With mcring.socket enabled, its ListenStream= must be the same.
  listen: 127.0.0.1:22121

  # host:port[:weight] [name]. This is where a local memcached listens unless told otherwise.
  servers:
    - 127.0.0.1:11211:1

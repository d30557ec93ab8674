# mcring's pools. Each top-level key is one, and twemproxy's files for memcached load as they are.
# After a change, `mcring -t` checks this file and `systemctl reload mcring` puts it in force.
# settings.md, in the manual, lists every setting.
cache:
  # Where clients connect. Anyone who can reach this address can read and change every key.
  # With mcring.socket enabled, its ListenStream= must be the same.
  listen: 127.0.0.1:22121

  # A down server's keys move to the others until it is back.
  auto_eject_hosts: true

  # If nothing but this pool stores keys on these servers, set this to true. mcring may then flush and
  # sweep them, which prevents stale reads after a long outage too.
  exclusive_servers: false

  # host:port[:weight] [name]. This is where a local memcached listens unless told otherwise.
  servers:
    - 127.0.0.1:11211:1

cache:
  listen: 0.0.0.0:11211

  # One server for each pod of the StatefulSet. Keys are placed by the pods' names, which outlast their
  # addresses. The pod's DNS search path supplies the namespace.
  servers:
    - dnssrv+_memcache._tcp.memcached
  distribution: ring
  auto_eject_hosts: true

  # The replicas do not tell each other what they write, so while they disagree about a server, one can
  # read what another has overwritten. No value, and so no stale one, outlives this, though a touch
  # starts the time again.
  max_ttl: 5m
  # Each replica would take the others' copies for leftovers, and flush servers that they are using.
  exclusive_servers: false

cache:
  listen: 0.0.0.0:11211

  # One server for each pod of the StatefulSet. Keys are placed by the pods' names, which outlast their
  # addresses. The pod's DNS search path supplies the namespace.
  servers:
    - dnssrv+_memcache._tcp.memcached
  distribution: ring

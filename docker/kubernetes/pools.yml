cache:
  listen: 0.0.0.0:11211

  # One server for each pod of the StatefulSet. Keys are placed by the pods' names, which outlast their
  # addresses. The pod's DNS search path supplies the namespace.
  servers:
    - dnssrv+_memcache._tcp.memcached
  distribution: ring

  # The proxies notice each other and hold the ring still, so that none reads a value that another has
  # overwritten. While a memcached pod is down, reads of its keys miss and writes of them fail.

shared: &shared {auto_eject_hosts: yes, exclusive_servers: true, distribution: ring, points: 100}
a: {<<: *shared, listen: /run/a.sock 0660, servers: [dns+cache.test:11211, dnssrv+_memcache._tcp.test]}
b:
  <<: [*shared]
  listen: "[::]:2"
  servers: [{address: localhost:3, weight: 2, name: x}]

main:
  listen: localhost:1
  compatible_with: pymemcache
  servers: [localhost:2]
  auth_file: users
  tls_cert_file: /etc/cert.pem
  server_tls: true
  server_tls_name: cache.test

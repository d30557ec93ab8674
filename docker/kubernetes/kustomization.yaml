# docker/credentials.sh docker/kubernetes/credentials etcd-0.etcd etcd-1.etcd etcd-2.etcd
# kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - etcd.yaml
  - memcached.yaml
  - mcring.yaml
# The map's name carries a hash of the file, so a change to the file rolls the proxies.
configMapGenerator:
  - name: mcring
    files: [mcring.yml=pools.yml]
secretGenerator:
  - name: etcd-credentials
    files: [credentials/etcd/ca.pem, credentials/etcd/cert.pem, credentials/etcd/key.pem]
  - name: mcring-credentials
    files: [credentials/proxy/ca.pem, credentials/proxy/cert.pem, credentials/proxy/key.pem]
# Name the registry that you pushed the images to.
images:
  - name: mcring
    newName: registry.example/mcring
    newTag: 2.0.0
  - name: mcring-etcd
    newName: registry.example/mcring-etcd
    newTag: 2.0.0

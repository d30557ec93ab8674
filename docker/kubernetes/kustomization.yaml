# kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - memcached.yaml
  - mcring.yaml
# The map's name carries a hash of the file, so a change to the file rolls the proxies.
configMapGenerator:
  - name: mcring
    files: [mcring.yml=pools.yml]
# Name the registry that you pushed the image to.
images:
  - name: mcring
    newName: registry.example/mcring
    newTag: 1.0.0

apiVersion: v1
kind: Service
metadata:
  name: memcached
spec:
  clusterIP: None
  # mcring probes the servers itself. A pod that is only unready keeps its place on the ring.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: memcached}
  ports:
    - {name: memcache, port: 11211, targetPort: memcache}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: memcached
spec:
  serviceName: memcached
  replicas: 3
  podManagementPolicy: Parallel
  # Each restart empties a server, so a rollout leaves it time to fill before the next.
  minReadySeconds: 60
  selector:
    matchLabels: {app.kubernetes.io/name: memcached}
  template:
    metadata:
      labels: {app.kubernetes.io/name: memcached}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 11211
        runAsGroup: 11211
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: memcached}
      containers:
        - name: memcached
          image: memcached:1.6
          args: [memcached, --memory-limit=1024]
          ports:
            - {name: memcache, containerPort: 11211}
          readinessProbe:
            tcpSocket: {port: memcache}
          livenessProbe:
            tcpSocket: {port: memcache}
          resources:
            requests: {cpu: 250m, memory: 1280Mi}
            limits: {memory: 1280Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memcached
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: memcached}

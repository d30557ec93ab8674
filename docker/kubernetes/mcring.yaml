# Clients connect to mcring:11211. No service leads to the admin port.
apiVersion: v1
kind: Service
metadata:
  name: mcring
spec:
  selector: {app.kubernetes.io/name: mcring}
  ports:
    - {name: memcache, port: 11211, targetPort: memcache}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcring
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: mcring}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcring}
    spec:
      automountServiceAccountToken: false
      # These would set MCRING_* variables for every service whose name starts with mcring.
      enableServiceLinks: false
      # More than the preStop wait and the shutdown timeout together.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: mcring}
      containers:
        - name: mcring
          image: mcring
          args:
            - --admin=0.0.0.0:9150
            - --max-buffer-memory=256MiB
            - --shutdown-timeout=10s
            - --log-format=json
          # Among the others, a proxy goes by its host name, which is the pod's.
          env:
            - name: MCRING_ETCD
              value: https://etcd-0.etcd:2379,https://etcd-1.etcd:2379,https://etcd-2.etcd:2379
            - {name: MCRING_ETCD_CA, value: /credentials/ca.pem}
            - {name: MCRING_ETCD_CERT, value: /credentials/cert.pem}
            - {name: MCRING_ETCD_KEY, value: /credentials/key.pem}
          ports:
            - {name: memcache, containerPort: 11211}
            - {name: admin, containerPort: 9150}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            initialDelaySeconds: 5
          lifecycle:
            # Nodes go on sending new connections for a moment after the pod has left the service.
            preStop:
              exec:
                command: [/usr/bin/sleep, "5"]
          # The CPU limit sets the number of worker threads.
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "2", memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/mcring, readOnly: true}
            - {name: credentials, mountPath: /credentials, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: mcring}
        - name: credentials
          secret: {secretName: mcring-credentials}
        - name: scratch
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mcring
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mcring}

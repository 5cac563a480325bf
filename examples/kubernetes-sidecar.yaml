# Sluice beside an application, in one pod (Kubernetes 1.29 or later). Set the two images.
# The tests run this file's configuration, server flags and probes directly. They do not run a cluster.
#
# Every pod has buckets of its own, so N replicas admit N times the limit unless each tenant keeps to one pod.
# For replicas that share their counts, see kubernetes-cluster.yaml.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice
data:
  sluice.toml: |
    azure_catalogue = false

    [policy.api]
    period = "1m"
    subscription = { refill = 600, capacity = 1200 }

    [[route]]
    path = "/tenants/{tenant}/**"
    policy = "api"
    subscription = "{tenant}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 1
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      initContainers:
        - name: sluice
          image: sluice:0.1.0  # built from examples/Containerfile
          restartPolicy: Always  # a sidecar: it starts before the application and stops after it
          # The default seccomp profile forbids io_uring, so Sluice uses epoll and says so in its log.
          args: [serve, --config, /etc/sluice/sluice.toml, --state, /var/lib/sluice/state, --buckets, "1000000"]
          # Every port is on the pod's loopback, which the kubelet's own HTTP probes cannot reach.
          startupProbe:
            exec: {command: [sluice, stats]}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            exec: {command: [sluice, stats]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {cpu: "1", memory: 128Mi}  # the CPU limit also sets the number of shards
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: sluice-config, mountPath: /etc/sluice, readOnly: true}
            - {name: sluice-state, mountPath: /var/lib/sluice}
      containers:
        - name: api
          image: your-api:1.0  # asks 127.0.0.1:8429 over HTTP, or 127.0.0.1:6429 with a Redis client
      volumes:
        - name: sluice-config
          configMap: {name: sluice}
        - name: sluice-state  # outlives a restart of the container, though not the pod
          emptyDir: {}

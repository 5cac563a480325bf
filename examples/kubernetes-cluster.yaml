# Three replicas that act as one, behind a Service. docs/cluster.md says what they promise.
# The tests run this file's configuration, server flags and probes directly. They do not run Kubernetes.
#
# Set the image, --etcd and --allow. Use an etcd of your own, not that of Kubernetes. Then make the two Secrets:
#
#   kubectl create secret generic sluice-tokens \
#     --from-literal=peer="$(openssl rand -hex 32)" --from-literal=operator="$(openssl rand -hex 32)"
#   kubectl create secret generic sluice-etcd --from-file=ca.crt --from-file=tls.crt --from-file=tls.key
#
# To see the members:
#
#   kubectl exec deploy/sluice -- sluice cluster status --token-file /etc/sluice/tokens/operator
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
  name: sluice
spec:
  # The counts are in the pods' memory, and outlive any two of them. Pools and tenants are in etcd.
  replicas: 3
  strategy:
    # An old pod stops only when a new one has a whole copy.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: sluice}
  template:
    metadata:
      labels: {app: sluice}
    spec:
      affinity:
        podAntiAffinity:
          # If it were required, a rollout would need a fourth machine.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: sluice}
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 65532  # the image's group, which may then read the Secrets
      containers:
        - name: sluice
          image: sluice:0.1.0  # built from examples/Containerfile
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          # Whoever is allowed can spend any count. The admin port faces the kubelet, whose probes need no token.
          # Where pods have IPv6 addresses, bind both to "::".
          args: [serve, --config, /etc/sluice/config/sluice.toml, --buckets, "1000000",
                 --bind, 0.0.0.0, --allow, 10.0.0.0/8, --allow, 127.0.0.1/32,
                 --allowed-host, sluice, --allowed-host, sluice.default.svc.cluster.local,
                 --admin-bind, 0.0.0.0, --operator-token-file, /etc/sluice/tokens/operator,
                 --advertise, $(POD_IP), --peer-token-file, /etc/sluice/tokens/peer,
                 --etcd, "https://etcd-0.etcd:2379,https://etcd-1.etcd:2379,https://etcd-2.etcd:2379",
                 --etcd-ca-file, /etc/sluice/etcd/ca.crt,
                 --etcd-cert-file, /etc/sluice/etcd/tls.crt, --etcd-key-file, /etc/sluice/etcd/tls.key]
          ports:
            - {name: native, containerPort: 7429}
            - {name: native-udp, containerPort: 7429, protocol: UDP}
            - {name: http, containerPort: 8429}
            - {name: redis, containerPort: 6429}
            - {name: admin, containerPort: 9429}
            - {name: peer, containerPort: 7430}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          # This does not depend on etcd or on the other pods, so their failures restart nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          lifecycle:
            # The Service goes on sending to a pod for a moment after its deletion has begun.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "2", memory: 512Mi}  # the CPU limit also sets the number of shards
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/sluice/config, readOnly: true}
            - {name: tokens, mountPath: /etc/sluice/tokens, readOnly: true}
            - {name: etcd, mountPath: /etc/sluice/etcd, readOnly: true}
      volumes:
        - name: config
          configMap: {name: sluice}
        - name: tokens
          secret: {secretName: sluice-tokens, defaultMode: 0440}
        - name: etcd
          secret: {secretName: sluice-etcd, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: sluice}
---
apiVersion: v1
kind: Service
metadata:
  name: sluice
spec:
  selector: {app: sluice}
  # The pods reach each other's peer ports directly.
  ports:
    - {name: native, port: 7429, targetPort: native}
    - {name: native-udp, port: 7429, targetPort: native-udp, protocol: UDP}
    - {name: http, port: 8429, targetPort: http}
    - {name: redis, port: 6429, targetPort: redis}
    - {name: admin, port: 9429, targetPort: admin}

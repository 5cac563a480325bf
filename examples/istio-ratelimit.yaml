# Istio's ingress gateway asks Sluice about each request (Kubernetes 1.27 or later). Set the image and --allow.
#
# This file has not been run in Envoy, Istio or a cluster. The tests check the patches' field names against Envoy's
# proto files, and run the rules, the server's flags and the probes directly.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice-rules
  namespace: istio-system
data:
  ingress.yaml: |
    domain: ingress
    descriptors:
      - key: remote_address
        rate_limit: {unit: minute, requests_per_unit: 600}
        descriptors:
          - key: path
            value: /login*
            share_threshold: true
            rate_limit: {unit: day, requests_per_unit: 50}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice
  namespace: istio-system
spec:
  # The counts are in this pod's memory. For replicas that share them, add --etcd as kubernetes-cluster.yaml does.
  # Without that, N replicas admit up to N times each limit.
  replicas: 1
  selector:
    matchLabels: {app: sluice}
  template:
    metadata:
      labels:
        app: sluice
        # A sidecar would add a hop, and hide the caller's address from --allow.
        sidecar.istio.io/inject: "false"
    spec:
      containers:
        - name: sluice
          image: sluice:0.1.0  # built from examples/Containerfile
          # Allow the gateway's pods, and the nodes, from which the probe comes. Whoever is allowed can spend any count.
          # The native port stays open for `kubectl exec deploy/sluice -- sluice check --rls ingress KEY=VALUE`.
          args: [serve, --rls-config, /etc/sluice/rules, --state, /var/lib/sluice/state, --buckets, "1000000",
                 --bind, 0.0.0.0, --allow, 10.0.0.0/8, --allow, 127.0.0.1/32, --resp-port, "off", --http-port, "off"]
          ports:
            - {name: grpc, containerPort: 8081}
          readinessProbe:
            grpc: {port: 8081}
            periodSeconds: 2
          # The admin port stays on the pod's loopback. docs/monitoring.md says how to open it to Prometheus.
          livenessProbe:
            exec: {command: [sluice, stats]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}  # the CPU limit also sets the number of shards
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            # With `subPath`, Kubernetes would never bring a change of the ConfigMap into the pod.
            - {name: rules, mountPath: /etc/sluice/rules, readOnly: true}
            - {name: state, mountPath: /var/lib/sluice}
      volumes:
        - name: rules
          configMap: {name: sluice-rules}
        # This outlives a restart of the container. To outlive the pod, use a volume claim and the strategy Recreate.
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: sluice
  namespace: istio-system
spec:
  selector: {app: sluice}
  ports:
    # Istio speaks HTTP/2 to a port whose name is, or starts with, "grpc".
    - {name: grpc, port: 8081, targetPort: grpc}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: sluice
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ratelimit
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: ingress
            # If Sluice is down, or silent for this long, requests pass. `true` answers 500 instead.
            timeout: 0.02s
            failure_mode_deny: false
            rate_limit_service:
              transport_api_version: V3
              grpc_service:
                envoy_grpc:
                  cluster_name: outbound|8081||sluice.istio-system.svc.cluster.local  # Istio's name for the Service
    # Every virtual host of the gateway sends these two descriptors. Behind a load balancer, set the gateway's
    # numTrustedProxies, or all clients have the load balancer's address.
    - applyTo: VIRTUAL_HOST
      match:
        context: GATEWAY
      patch:
        operation: MERGE
        value:
          rate_limits:
            - actions:
                - remote_address: {}
            - actions:
                - remote_address: {}
                - request_headers: {header_name: ":path", descriptor_key: path}

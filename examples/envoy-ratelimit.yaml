# Envoy on port 8080 asks Sluice's rate-limit service about each request, then passes it to your API on port 3000.
#
#   sluice serve --rls-config examples/rls
#   envoy --config-path examples/envoy-ratelimit.yaml
#
# This file has not been run in Envoy, which Debian lacks. The tests check its field names against Envoy's proto files,
# and send Sluice the descriptors that it describes.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 8080}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                # `remote_address` is then the caller's own address, which a client cannot forge.
                use_remote_address: true
                # Sluice compares a path byte for byte, so have Envoy tidy it first.
                normalize_path: true
                merge_slashes: true
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: api}
                      # Each item is one descriptor. Envoy leaves out one whose header the request lacks.
                      # Authenticate X-Tenant in an earlier filter: a caller who can choose it escapes its limits.
                      rate_limits:
                        - actions:
                            - remote_address: {}
                        - actions:
                            - request_headers: {header_name: x-tenant, descriptor_key: tenant}
                        - actions:
                            - request_headers: {header_name: x-tenant, descriptor_key: tenant}
                            - request_headers: {header_name: ":path", descriptor_key: path}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: api
                      # If Sluice is down, or silent for this long, requests pass. `true` answers 500 instead.
                      timeout: 0.02s
                      failure_mode_deny: false
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: sluice}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: sluice
      connect_timeout: 1s
      # gRPC needs HTTP/2, and without this Envoy speaks HTTP/1.1.
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
      load_assignment:
        cluster_name: sluice
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8081}
    - name: api
      connect_timeout: 1s
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 3000}

# Rules for Envoy's rate-limit service: sluice serve --rls-config examples/rls
# envoy-ratelimit.yaml has Envoy send these descriptors, and docs/envoy.md says how they match.
domain: api
descriptors:
  # With no value, each address has a count of its own.
  - key: remote_address
    rate_limit: {unit: minute, requests_per_unit: 600}
  # A value with no limit is exempt.
  - key: remote_address
    value: 192.0.2.1

  - key: tenant
    rate_limit: {name: daily, unit: day, requests_per_unit: 10000}
    descriptors:
      # All of a tenant's exports share one count, and do not count toward its daily limit.
      - key: path
        value: /export/*
        share_threshold: true
        rate_limit:
          name: exports
          unit: day
          requests_per_unit: 2
          replaces: [{name: daily}]
  - key: tenant
    value: internal
    rate_limit: {unlimited: true}

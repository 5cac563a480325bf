# A counter for each user, with room enough that every call is admitted, and a window that outlasts the run.
domain: bench
descriptors:
  - key: user
    rate_limit: {unit: year, requests_per_unit: 1000000}

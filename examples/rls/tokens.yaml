# A budget of a language model's tokens. The caller looks before a request, and charges what was used after it.
domain: tokens
descriptors:
  - key: tenant
    # Under --rls-refusals free, this lets the last charge go past the limit. Otherwise it changes nothing.
    metadata: {refusals: charged}
    rate_limit: {unit: day, requests_per_unit: 100000}

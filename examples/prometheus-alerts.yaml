# Alerts for Sluice. Name this file under rule_files in prometheus.yml; docs/monitoring.md has an example.
# They assume that the name of each job begins with "sluice", and that each cluster has a job of its own.
groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job=~"sluice.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from {{ $labels.instance }}.
          description: >-
            See whether the process runs, and read its log. If it runs, ask its admin port for /healthz, and read the
            error on Prometheus's page of targets, which may be a wrong token.

      - alert: SluiceSlowAnswers
        expr: histogram_quantile(0.99, rate(sluice_request_duration_seconds_bucket[5m])) > 0.025
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of the requests to {{ $labels.instance }} take over 25 ms.
          description: >-
            See whether the process is short of processor time, and whether its CPU quota is less than its --shards.
            If it is a follower in a cluster, look at the leader and at the network between them too. Clients wait
            longer than this shows, since a request is timed only from when the server reads it.

      # Requests that wait in the kernel are not timed, so SluiceSlowAnswers misses most stalls. These two see them.
      - alert: SluiceInputPaused
        expr: max by (job, instance) (rate(sluice_input_paused_seconds_total[3m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker of {{ $labels.instance }} reads no requests for {{ $value | humanizePercentage }} of the time.
          description: >-
            Its earlier requests are held up, and new ones wait in the kernel, where the times to answer miss them. On a
            follower, see whether the leader stalls or keeps changing, and look at the network between them. Otherwise
            see whether the process is short of processor time, or reloads all the time.

      - alert: SluiceProcessStalls
        expr: rate(sluice_stalled_seconds_total[3m]) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not get to run for at least {{ $value | humanizePercentage }} of the time."
          description: >-
            Requests that come meanwhile wait in the kernel, where the times to answer miss them. Look for a CPU quota
            that throttles the process, a machine that is overloaded or swaps, and anything that stops or freezes it.

      - alert: SluiceTableNearlyFull
        expr: max by (job, instance) (sluice_buckets_live / sluice_buckets_promised) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A shard of {{ $labels.instance }} holds {{ $value | humanizePercentage }} of its promised buckets.
          description: >-
            Run `sluice stats` to see which policy has the buckets. Restart with a larger --buckets, unless someone is
            flooding that policy with made-up names.

      - alert: SluiceTableFull
        expr: >-
          sum by (job, instance, policy) (rate(sluice_decisions_total{verdict="overloaded"}[5m])) > 0
          or sum by (job, instance, policy) (rate(sluice_admitted_when_full_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no room for new buckets of the policy {{ $labels.policy }}."
          description: >-
            New callers are refused, or go unlimited if the policy has on_full = "admit". Run `sluice stats` to see
            which policy has the buckets. Stop a flood of made-up names at its source, or restart with a larger
            --buckets.

      - alert: SluiceBadRequests
        # By job, because a cluster counts an error on the node that received it, and a verdict on the leader.
        expr: >-
          sum by (job) (rate(sluice_errors_total[5m]))
          / (sum by (job) (rate(sluice_errors_total[5m])) + sum by (job) (rate(sluice_decisions_total[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of the checks sent to {{ $labels.job }} get an error instead of a verdict.
          description: >-
            A request that cannot be read counts as one check. Each error names its cause, so read the clients' logs.
            Look first for a client that names a policy which the configuration does not have.

      - alert: SluiceTurnsClientsAway
        expr: rate(sluice_shed_total[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing connections or dropping datagrams."
          description: >-
            For connections, the server's log gives the cause and one client's address. Raise --max-connections, add
            the client's network to --allow, or fix the client. Datagrams too short to be requests count here too.

      - alert: SluiceReloadFailed
        expr: sluice_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load its configuration, and still uses the old one."
          description: Run `sluice reload`, which prints the fault. Fix the file before the server next starts.

  - name: sluice-cluster
    rules:
      - alert: SluiceClusterHasNoLeader
        expr: sum by (job) (sluice_cluster_is_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.job }} leads, so callers are told that Sluice is unavailable.
          description: >-
            Run `sluice cluster status` on a node, which says what it waits for. Check that the nodes can reach etcd
            and each other's peer ports.

      - alert: SluiceClusterIsSplit
        expr: sum by (job) (sluice_cluster_is_leader) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Several nodes of {{ $labels.job }} lead, and each grants the full limits.
          description: Restore the network between the nodes' peer ports. The cluster then heals by itself.

      - alert: SluiceClusterLacksNodes
        expr: sluice_cluster_members < 3 # the size of your cluster
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can reach only {{ $value }} of the cluster's nodes, counting itself."
          description: Run `sluice cluster status` to see who is missing. Start that node, or restore the way to it.

      - alert: SluiceNodeNotReady
        expr: sluice_cluster_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready, and load balancers send it no clients."
          description: >-
            Run `sluice cluster status` on it, which says why. If it is too small, restart it with the leader's
            --buckets.

      - alert: SluiceNodeCannotReachEtcd
        expr: sluice_cluster_reaches_etcd == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from etcd."
          description: Decisions go on. Check etcd's health, the network, and the certificates that the node uses.

      - alert: SluiceClusterHasNoLease
        expr: sum by (job) (sluice_cluster_holds_lease) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.job }} holds etcd's lease, so changes to pools and tenants get 503.
          description: Bring etcd back, or restore the leader's way to it. The leader then takes the lease by itself.

      - alert: SluiceCopyLags
        expr: sluice_cluster_lag_seconds > 0.1 and on (job, instance) sluice_cluster_is_leader == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The copy on {{ $labels.instance }} is {{ $value | humanizeDuration }} behind the leader.
          description: >-
            If it took over now, the charges of that time would be forgiven. See whether it or the leader is short of
            processor time, and look at the network between them.

      - alert: SluiceNodeFilesDiffer
        expr: sluice_cluster_files_differ == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The configuration of {{ $labels.instance }} is not the leader's, so the rules would change if it led.
          description: Give every node the same files, and run `sluice reload` on each.

      - alert: SluiceLeaderKeepsChanging
        expr: sum by (job) (increase(sluice_cluster_takeovers_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The leader of {{ $labels.job }} has changed more than five times in 15 minutes.
          description: Look for a node that keeps restarting or stalling, and for a network that loses packets.

  - name: sluice-pools
    rules:
      - alert: SluicePoolDegraded
        expr: sluice_pool_degraded == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool }} is degraded, for the reason "{{ $labels.reason }}".
          description: >-
            Run `sluice pool show {{ $labels.pool }}` for the cause in full. docs/pool-health.md explains each reason.

      - alert: SluicePoolEmpty
        expr: sluice_pool_ready_machines == 0 and sluice_pool_target_machines > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool }} has no ready machine, so every new instance waits for a cold start.
          description: >-
            Run `sluice pool orders {{ $labels.pool }}` to see whether machines are being made. If they are, demand
            outruns the pool, so raise its size with `sluice pool scale`.

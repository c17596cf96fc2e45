# These files are the one source of the rules, which run in the order written here. docs/alerts.md explains the format.

# How long the oldest replica that reads nodes has run. It is 0 for an hour after the last one stops, and infinite
# where the process metrics are dropped.
- record: karpenter_health:watched:seconds
  expr: |-
    max by (${cluster}) (
      (
        time() - process_start_time_seconds{${job}}
        or on (${cluster}, instance) karpenter_health_build_info{${job}} * Inf
      )
      and on (${cluster}, instance) min_over_time(karpenter_health_source_up{${job}, source="nodes"}[2m]) == 1
    )
    or 0 * group by (${cluster}) (last_over_time(karpenter_health_source_up{${job}, source="nodes"}[1h]))

# The probes whose failure is a fault. An exporter judges its own. A DaemonSet's pod cannot: it is told from an
# exporter by having no sources, and its own age stands for its node's.
- record: karpenter_health:probe_required:info
  expr: |-
    group by (${cluster}, instance, provider) (
      karpenter_health_credential_probe_required{${job}} == 1
      or (
        karpenter_health_credential_probe_success{${probeJob}, provider="sts"}
        or karpenter_health_credential_probe_success{${probeJob}, provider="pod_identity"}
        and on (${cluster}) karpenter_health_pod_identity_in_use{${job}} == 1
      )
      unless on (${cluster}, instance) karpenter_health_source_up{${job}}
      unless on (${cluster}, instance) time() - process_start_time_seconds{${probeJob}} < 300
    )

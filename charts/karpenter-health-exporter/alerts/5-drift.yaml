# The gauges show a storm that fell inside a restart; the counter, one whose nodes are already being replaced.
- alert: KarpenterDriftStorm
  settings: {severity: warning, for: 2m, threshold: 3, window: 45m}
  by: [nodepool]
  finding: kind="drift_storm"
  expr: |-
    max by (${cluster}, nodepool) (
      karpenter_health_unexplained_drifted_nodeclaims{${job}} >= ${threshold}
      > sum without (state) (karpenter_health_nodes{${job}, state!="terminating"}) / 2
    )
    unless on (${cluster}, nodepool) karpenter_health_nodepool_drift_budget_nodes{${job}} == 0
    unless on (${cluster}, nodepool) karpenter_health_findings{${job}, kind="drift_loop"}
    or ${finding}
    and on (${cluster}, nodepool) (
      max_over_time(karpenter_health_unexplained_drifted_nodeclaims{${job}}[1h]) >= ${threshold}
      or sum without (reason) (
        increase(karpenter_health_drift_events_total{${job}}[1h])
        and karpenter_health_drift_events_total{${job}} offset 1h
        or karpenter_health_drift_events_total{${job}}
      ) >= ${threshold}
    )
  endedBy: karpenter_health_drifted_nodeclaims_oldest_seconds{${job}} == 0
  summary: Most of a pool drifted although nobody edited it.
  description: >-
    Over half of pool {{ $labels.nodepool }} drifted within an hour, with no known edit to it or its class.${causes}
    {{- range query (printf "topk(3, max by (from_ami, to_ami) (karpenter_health_ami_drifted_nodeclaims{%s}))" $own) }}
    {{ .Value }} from {{ .Labels.from_ami }} to {{ .Labels.to_ami }}.{{ end }}
    {{- range query (printf "group(karpenter_health_nodeclass_follows_latest_ami{%s} == 1
    and on (nodeclass, kind) karpenter_health_nodepool_info{%s})" $cluster $own) }}
    The class follows the latest AMI.{{ end }}
    {{- range query (printf "max by (from_version, to_version) (
    time() - karpenter_health_controller_upgrade_timestamp_seconds{%s}) < 7 * 86400" $cluster) }}
    Karpenter went from {{ .Labels.from_version }} to {{ .Labels.to_version }}
    {{ .Value | humanizeDuration }} ago.{{ end }}
    Pinning the AMI stops AMI drift, and a zero budget for Drifted pauses any drift.

- alert: KarpenterDriftLoop
  settings: {severity: warning, for: 2m, window: 45m}
  by: [nodepool]
  finding: kind="drift_loop"
  expr: ${finding}
  summary: The replacements of drifted nodes drift too.
  description: >-
    Nodes of pool {{ $labels.nodepool }} drift within minutes of their launch, so replacing them never ends.${causes}
    {{- range query (printf "topk(3, max by (difference) (karpenter_health_drift_difference_nodeclaims{%s}))" $own) }}
    Differs: {{ .Labels.difference }}.{{ end }}
    Stop what changes instances after launch, or make the class select it.

- alert: KarpenterDriftBlocked
  settings: {severity: warning, for: 10m, threshold: 3600, window: 2m}
  by: [nodepool]
  finding: kind="drift_blocked", severity="warning"
  expr: |-
    ${finding}
    and on (${cluster}, nodepool) karpenter_health_drifted_nodeclaims_oldest_seconds{${job}} >= ${threshold}
  summary: Drifted nodes are not being replaced.
  description: >-
    Drifted nodes of pool {{ $labels.nodepool }} stay.${causes}
    {{- range query (printf "max(karpenter_health_drifted_nodeclaims_oldest_seconds{%s})" $own) }}
    The oldest drifted {{ .Value | humanizeDuration }} ago.{{ end }}
    Free the budget of unready nodes, or lift the PodDisruptionBudget or the annotation.

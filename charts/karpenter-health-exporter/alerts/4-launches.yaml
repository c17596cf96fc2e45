- alert: KarpenterRolloutFailing
  settings: {severity: critical, for: 2m, window: 45m}
  by: [nodepool]
  finding: kind=~"rollout_failing|drift_storm|drift_loop", severity="critical"
  expr: ${finding}
  endedBy: &launched increase(karpenter_health_nodeclaim_outcomes_total{${job}, outcome="initialized"}[5m]) > 0
  # Failed launches are remembered after their cause is mended, until the next launch has had time to succeed.
  heldBack:
    - &controller on (${cluster}) last_over_time(ALERTS{${paging}, ${controllerDown}}[5m])
    - &pool |-
      on (${cluster}, nodepool) last_over_time(
        ALERTS{${paging}, alertname=~"KarpenterNode(ReplacementLoop|PoolNotReady)"}[5m]
      )
    # A class that has just turned unready pages soon. One that flaps may never, so it holds back nothing.
    - &class |-
      on (${cluster}, nodepool) (
        karpenter_health_nodepool_info{${job}}
        and on (${cluster}, nodeclass, kind) (
          last_over_time(ALERTS{${paging}, alertname=~"KarpenterNodeClass(Latched|NotReady)"}[5m])
          or karpenter_health_nodeclass_ready{${job}} == 0 and changes(karpenter_health_nodeclass_ready{${job}}[8m]) == 1
        )
      )
    - on (${cluster}, nodepool) ALERTS{${paging}, alertname="KarpenterLaunchesFailing"}
  summary: A pool's nodes have drifted and their replacements fail.
  description: >-
    Nodes of pool {{ $labels.nodepool }} have drifted, and launches fail too.${causes}
    {{- range query (printf "topk(3, max by (from_ami, to_ami) (karpenter_health_ami_drifted_nodeclaims{%s}))" $own) }}
    From {{ .Labels.from_ami }} to {{ .Labels.to_ami }}.{{ end }}
    {{- range query (printf "group by (cause) (karpenter_health_findings{%s, kind='launches_failing'})" $own) }}
    Launches: {{ .Labels.cause }}.{{ end }}
    Go back to the AMI or spec that the running nodes have, or pause drift with a zero budget.

# An edit that is meant to mend the launches drifts the pool, and the finding becomes a rollout's. It stays this page.
- alert: KarpenterLaunchesFailing
  settings: {severity: critical, for: 3m, window: 45m}
  by: [nodepool]
  finding: kind="launches_failing", severity="critical"
  expr: |-
    ${finding}
    or ${firing}
    and on (${cluster}, nodepool)
    karpenter_health_findings{${job}, kind=~"rollout_failing|drift_storm|drift_loop", severity="critical"}
  endedBy: *launched
  heldBack:
    - *controller
    - *pool
    - *class
    # A rollback ends the drift at once, while the exporter remembers the failed launches for an hour.
    - on (${cluster}, nodepool) last_over_time(ALERTS{${paging}, alertname="KarpenterRolloutFailing"}[1h])
  summary: A pool's launches keep failing.
  description: >-
    The latest launches of pool {{ $labels.nodepool }} all failed, so it cannot grow.${causes}
    {{- range query (printf "group by (state_reason) (karpenter_health_failed_launch_instances{%s})" $own) }}
    EC2 says {{ .Labels.state_reason }}.{{ end }}
    The exporter's status page keeps the failed claims and their errors.

- alert: KarpenterLaunchesUnreliable
  settings: {severity: warning, for: 10m, window: 45m}
  by: [nodepool]
  finding: kind="launches_failing", severity="warning"
  expr: ${finding}
  heldBack:
    - on (${cluster}, nodepool) ALERTS{${paging}, alertname=~"Karpenter(Rollout|Launches)Failing"}
  summary: Many of a pool's launches fail.
  description: >-
    Launches of pool {{ $labels.nodepool }} fail for something other than a known shortage.${causes}
    The exporter's status page keeps the failed claims and their errors.

- alert: KarpenterNodeClaimStuck
  settings: {severity: warning, for: 5m, window: 2m}
  by: [nodepool]
  finding: kind="claim_pending", severity="warning"
  expr: ${finding}
  summary: A claim does not initialize.
  description: >-
    Pool {{ $labels.nodepool }} has claims that do not become usable nodes.${causes}
    {{- range query (printf "topk(3, max by (nodeclaim, phase, blocker) (
    karpenter_health_nodeclaim_pending_seconds{%s}))" $own) }}
    {{ .Labels.nodeclaim }}: {{ .Value | humanizeDuration }}, at {{ .Labels.phase }}
    {{- with .Labels.blocker }}, waiting for {{ . }}{{ end }}.{{ end }}
    Describe the claim, and look at the DaemonSet pods on its node.

- alert: KarpenterPodsUnschedulable
  settings: {severity: warning, for: 5m, threshold: 600, window: 2m}
  expr: max by (${cluster}) (karpenter_health_unschedulable_pods_oldest_seconds{${job}} > 0) >= ${threshold}
  summary: Pods wait for a node.
  description: >-
    Pods cannot be scheduled.
    {{- range query (printf "max by (cause) (karpenter_health_unschedulable_pods{%s}) > 0" $own) }}
    {{ .Value }} with cause {{ .Labels.cause }}.{{ end }}
    {{- range query (printf "max(karpenter_health_unschedulable_pods_oldest_seconds{%s})" $own) }}
    The oldest has waited {{ .Value | humanizeDuration }}.{{ end }}
    {{- range query (printf "max(karpenter_health_launching_nodeclaims{%s})" $own) }}
    Claims launching: {{ .Value }}.{{ end }}
    Describe the oldest pod and read Karpenter's Event on it.

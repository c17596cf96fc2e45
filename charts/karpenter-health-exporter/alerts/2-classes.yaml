- alert: KarpenterNodeClassLatched
  settings: {severity: critical, for: 1m, threshold: 60, window: 2m}
  by: [nodeclass, kind]
  expr: |-
    max by (${cluster}, nodeclass, kind) (karpenter_health_nodeclass_not_ready_seconds{${job}}) >= ${threshold}
    and on (${cluster}, nodeclass, kind) karpenter_health_nodeclass_latched{${job}} == 1
    and on (${cluster}, nodeclass, kind) karpenter_health_nodeclass_nodepools{${job}} > 0
  summary: A NodeClass is stuck at Ready=False although every other condition is True.
  description: >-
    {{ $labels.kind }} {{ $labels.nodeclass }} is latched at not Ready
    {{- range query (printf "max(karpenter_health_nodeclass_not_ready_seconds{%s})" $own) }}
    for {{ .Value | humanizeDuration }}{{ end }}.
    {{- range query (printf "group by (nodepool) (karpenter_health_nodepool_info{%s})" $own) }}
    Pool {{ .Labels.nodepool }} cannot launch.{{ end }}
    Edit a field outside the drift hash as the runbook shows, and upgrade if your release lacks the fix. A restart
    does not help, and editing tags or user data replaces every node.

- alert: KarpenterNodeClassNotReady
  settings: {severity: critical, for: 2m, threshold: 300, window: 2m}
  by: [nodeclass, kind]
  expr: |-
    max by (${cluster}, nodeclass, kind) (
      karpenter_health_nodeclass_not_ready_seconds{${job}} >= ${threshold}
      or karpenter_health_nodeclass_terminating{${job}} == 1
      and on (${cluster}) karpenter_health_findings{${job}, kind="nodeclass_not_ready", cause="terminating", severity="critical"}
    )
    and on (${cluster}, nodeclass, kind) karpenter_health_nodeclass_nodepools{${job}} > 0
  heldBack:
    - on (${cluster}) last_over_time(ALERTS{${paging}, ${controllerDown}}[5m])
    - on (${cluster}, nodeclass, kind) ALERTS{${paging}, alertname="KarpenterNodeClassLatched"}
  summary: A NodeClass that pools use is not ready.
  description: >-
    {{ $labels.kind }} {{ $labels.nodeclass }} is not ready, or is being deleted.
    {{- range query (printf "group by (condition, reason) (
    karpenter_health_nodeclass_not_ready_seconds{%s, condition!=''})" $own) }}
    {{ .Labels.condition }}: {{ .Labels.reason }}.{{ end }}
    {{- range query (printf "group by (nodepool) (karpenter_health_nodepool_info{%s})" $own) }}
    Pool {{ .Labels.nodepool }} cannot launch.{{ end }}
    {{- range query (printf "min(karpenter_health_nodepool_next_expiry_seconds{%s}
    and on (nodepool) karpenter_health_nodepool_info{%s})" $cluster $own) }}
    The next node expires in {{ .Value | humanizeDuration }}.{{ end }}
    Describe the class and correct what that condition's message names.

- alert: KarpenterNodeClassStale
  settings: {severity: warning, for: 10m, window: 2m}
  by: [nodeclass, kind]
  expr: |-
    max by (${cluster}, nodeclass, kind) (karpenter_health_nodeclass_stale_generation{${job}}) == 1
    and on (${cluster}, nodeclass, kind) karpenter_health_nodeclass_nodepools{${job}} > 0
  summary: Karpenter has not processed an edit to a NodeClass.
  description: >-
    The status of {{ $labels.kind }} {{ $labels.nodeclass }} describes an earlier spec.
    Search the controller's log for the class's name.

- alert: KarpenterNodePoolNotReady
  settings: {severity: critical, for: 2m, window: 2m}
  by: [nodepool]
  finding: kind="nodepool_not_ready", severity="critical"
  expr: ${finding}
  heldBack:
    - on (${cluster}) last_over_time(ALERTS{${paging}, ${controllerDown}}[5m])
  summary: A pool that has nodes cannot launch more.
  description: >-
    Pool {{ $labels.nodepool }} is not ready, or its class does not exist.${causes}
    Describe the pool, and correct its spec or its class reference.

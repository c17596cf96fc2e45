# Deaths are counted three ways: dead nodes that stay, those that went, and those before the first scrape.
- alert: KarpenterNodeReplacementLoop
  settings: {severity: critical, for: 1m, threshold: 3, window: 45m}
  by: [nodepool]
  finding: kind="replacement_loop"
  expr: |-
    ${finding}
    and on (${cluster}, nodepool) (
      karpenter_health_new_nodes{${job}, died_young="true"} >= ${threshold}
      or increase(karpenter_health_nodes_died_young_total{${job}}[1h]) >= ${threshold}
      or karpenter_health_nodes_died_young_total{${job}} >= ${threshold}
      unless karpenter_health_nodes_died_young_total{${job}} offset 1h
    )
  summary: Most of a pool's new nodes die soon after they become Ready.
  description: >-
    New nodes of pool {{ $labels.nodepool }} lose Ready within 15 minutes, and their replacements will too.${causes}
    Describe a dead node, and suspect what every new node gets: AMI, user data, DaemonSets, IAM role.

- alert: KarpenterNodeNotReadyAndEmpty
  settings: {severity: warning, for: 1m, threshold: 600, window: 2m}
  by: [nodepool]
  expr: |-
    max by (${cluster}, nodepool) (karpenter_health_nodes_not_ready_empty_max_seconds{${job}, nodepool!=""} > 0)
    >= ${threshold}
  summary: A node is not Ready and runs no workload.
  description: >-
    Pool {{ $labels.nodepool }} pays for nodes that are not Ready and empty.
    {{- range query (printf "topk(3, max by (node, cause) (karpenter_health_node_not_ready_empty_seconds{%s}))" $own) }}
    {{ .Labels.node }}: {{ .Value | humanizeDuration }}, cause {{ .Labels.cause }}.{{ end }}
    Karpenter keeps such nodes as evidence. Describe them, then delete them.

- alert: KarpenterNodeNotReady
  settings: {severity: warning, for: 2m, threshold: 600, window: 2m}
  by: [nodepool]
  finding: kind="node_not_ready", severity="warning"
  expr: |-
    ${finding}
    and on (${cluster}, nodepool) karpenter_health_nodes_not_ready_max_seconds{${job}} >= ${threshold}
  summary: A node that may hold workloads is not Ready.
  description: >-
    Pool {{ $labels.nodepool }} has nodes that are not Ready.
    {{- range query (printf "topk(3, max by (node, cause) (karpenter_health_node_not_ready_seconds{%s}))" $own) }}
    {{ .Labels.node }}: {{ .Value | humanizeDuration }}, cause {{ .Labels.cause }}.{{ end }}
    Describe them, and delete those that will not come back.

- alert: KarpenterNodeFlapping
  settings: {severity: warning, for: 1m, window: 45m}
  by: [nodepool]
  finding: kind="node_flapping", severity="warning"
  expr: ${finding}
  summary: A node keeps losing Ready.
  description: >-
    A node of pool {{ $labels.nodepool }} lost Ready three times or more in an hour.${causes}
    The exporter's status page names it. Look at its load, then replace it.

- alert: KarpenterNodeRepairBlocked
  settings: {severity: warning, for: 5m, window: 2m}
  by: [nodepool]
  expr: max by (${cluster}, nodepool) (karpenter_health_nodepool_repair_blocked{${job}}) == 1
  summary: Too many nodes of a pool are unhealthy for auto repair to act.
  description: >-
    Karpenter repairs no node of pool {{ $labels.nodepool }}.
    {{- range query (printf "max(karpenter_health_nodes{%s, state='not_ready'})
    / max(sum without (state) (karpenter_health_nodes{%s}))" $own $own) }}
    {{ .Value | humanizePercentage }} of its nodes are not Ready.{{ end }}
    Find what they have in common, then delete them by hand.

- alert: KarpenterNodeStuckTerminating
  settings: {severity: warning, for: 1m, threshold: 3600, window: 2m}
  by: [nodepool]
  expr: |-
    max by (${cluster}, nodepool) (karpenter_health_terminating_max_seconds{${job}, nodepool!=""} > 0) >= ${threshold}
  summary: A deleted node does not go away.
  description: >-
    Pool {{ $labels.nodepool }} has nodes that are stuck terminating.
    {{- range query (printf "topk(3, max by (nodeclaim, node, stage) (
    karpenter_health_nodeclaim_terminating_seconds{%s} or karpenter_health_node_terminating_seconds{%s}))" $own $own) }}
    {{ or .Labels.nodeclaim .Labels.node }}: {{ .Value | humanizeDuration }}, at {{ .Labels.stage }}.{{ end }}
    Look for do-not-disrupt pods, a PodDisruptionBudget that allows nothing, or a volume that stays attached.

# A series younger than the window counts in full: `increase` would leave out the boots in its first sample.
- alert: KarpenterNodeSlowToReady
  settings: {severity: warning, for: 10m, threshold: 300, window: 1h}
  by: [nodepool]
  carried: false
  expr: |-
    histogram_quantile(
      0.5,
      sum by (${cluster}, nodepool, le) (
        increase(karpenter_health_node_time_to_ready_seconds_bucket{${job}, nodepool!=""}[${window}])
        and last_over_time(karpenter_health_node_time_to_ready_seconds_bucket{${job}}[${window}] offset ${window})
        or max_over_time(karpenter_health_node_time_to_ready_seconds_bucket{${job}, nodepool!=""}[${window}])
      )
    ) > ${threshold}
    and on (${cluster}, nodepool) (
      increase(karpenter_health_node_time_to_ready_seconds_count{${job}}[${window}])
      and last_over_time(karpenter_health_node_time_to_ready_seconds_count{${job}}[${window}] offset ${window})
      or max_over_time(karpenter_health_node_time_to_ready_seconds_count{${job}}[${window}])
    ) >= 3
  summary: A pool's new nodes take long to become Ready.
  description: >-
    The median new node of pool {{ $labels.nodepool }} takes about {{ $value | humanizeDuration }} to become Ready.
    Compare the launch phases, and the times by AMI and instance type.

- alert: KarpenterNodesNeverUsed
  settings: {severity: warning, for: 5m, window: 45m}
  by: [nodepool]
  finding: kind="nodes_never_used"
  expr: ${finding}
  summary: Nodes are launched, never used, removed and launched again.
  description: >-
    Most new nodes of pool {{ $labels.nodepool }} never run a workload.
    Compare a node's allocatable resources, less its DaemonSets, with what the pending pods request.

- alert: KarpenterLeakedInstances
  settings: {severity: warning, for: 10m, threshold: 1, window: 5m}
  by: [nodepool]
  expr: max by (${cluster}, nodepool) (karpenter_health_leaked_instances{${job}} > 0) >= ${threshold}
  summary: EC2 instances run with no claim or Node.
  description: >-
    Instances launched for pool {{ $labels.nodepool }} cost money and serve no pod.
    {{- range query (printf "topk(5, max by (instance_id) (karpenter_health_leaked_instance_age_seconds{%s}))" $own) }}
    {{ .Labels.instance_id }}: {{ .Value | humanizeDuration }}.{{ end }}
    Check that nothing else uses them, then terminate them.

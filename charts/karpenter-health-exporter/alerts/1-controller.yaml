- alert: KarpenterCredentialEndpointDown
  settings: {severity: critical, for: 1m, window: 2m}
  finding: kind="credential_endpoint_down", severity="critical"
  expr: ${finding}
  summary: Karpenter cannot get AWS credentials from Pod Identity.
  description: >-
    The controller uses Pod Identity and gets no credentials, so it can launch no node.${causes}
    {{- range query (printf "group by (reason) (karpenter_health_credential_probe_failure{%s})" $own) }}
    The probe fails with {{ .Labels.reason }}.{{ end }}
    Check that a ready eks-pod-identity-agent runs on the controller's node, and read the previous container's log.

- alert: KarpenterControllerNoLeader
  settings: {severity: critical, for: 2m, window: 2m}
  finding: kind="controller_no_leader"
  expr: ${finding}
  # A controller that has its credentials back may still sit out five minutes of CrashLoopBackOff.
  heldBack:
    - on (${cluster}) last_over_time(ALERTS{${paging}, alertname="KarpenterCredentialEndpointDown"}[5m])
  summary: No replica of Karpenter holds the leader lease.
  description: >-
    Karpenter has no leader, so nothing launches or removes nodes.${causes}
    Look at the controller's pods, and read the previous container's log.

- alert: KarpenterControllerRestarting
  settings: {severity: warning, for: 5m, window: 2m}
  finding: kind="controller_restarting"
  expr: ${finding}
  summary: Karpenter's controller keeps restarting.
  description: A controller pod has restarted three times or more.${causes} Read the previous container's log.

- alert: KarpenterControllerCredentialsAtRisk
  settings: {severity: warning, for: 5m, window: 2m}
  finding: kind=~"credential_endpoint_down|controller_no_credentials", severity="warning"
  expr: ${finding}
  summary: A replica of Karpenter has no way to get credentials of its own.
  description: >-
    The controller works for now, but may not survive a restart or a change of leader.${causes}
    Check its Pod Identity association or role annotation, and the agent on each replica's node.

- alert: KarpenterCredentialProbeFailing
  settings: {severity: warning, for: 5m, window: 2m}
  by: [provider]
  expr: |-
    max by (${cluster}, provider) (
      (karpenter_health_credential_probe_success{${job}} or karpenter_health_credential_probe_success{${probeJob}}) == 0
      and on (${cluster}, instance, provider) karpenter_health:probe_required:info
    )
  heldBack:
    - on (${cluster}) ALERTS{${paging}, alertname="KarpenterCredentialEndpointDown"}
  summary: A credential endpoint that pods depend on does not answer.
  description: >-
    The {{ $labels.provider }} probe fails.
    {{- range query (printf "topk(5, group by (node, instance, reason) (
    karpenter_health_credential_probe_failure{%s} or karpenter_health_credential_probe_failure{%s}))" $own $ownProbe) }}
    On {{ or .Labels.node .Labels.instance }}: {{ .Labels.reason }}.{{ end }}
    Look at the agent on those nodes, and at any NetworkPolicy or proxy in between.

# A DaemonSet's pod counts once its node's first five minutes, when the agent may not be up, have left the window.
- alert: KarpenterCredentialEndpointSlow
  settings: {severity: warning, for: 15m, threshold: 1, window: 10m}
  by: [provider]
  carried: false
  expr: |-
    max by (${cluster}, provider) (
      histogram_quantile(
        0.9,
        rate(karpenter_health_credential_probe_duration_seconds_bucket{${job}}[${window}])
        or rate(karpenter_health_credential_probe_duration_seconds_bucket{${probeJob}}[${window}])
      ) > ${threshold}
      and on (${cluster}, instance, provider) last_over_time(karpenter_health:probe_required:info[${window}])
      unless on (${cluster}, instance) (
        time() - last_over_time(process_start_time_seconds{${probeJob}}[${window}]) < 300 + ${windowSeconds}
        unless on (${cluster}, instance) last_over_time(karpenter_health_source_up{${job}}[${window}])
      )
    )
  # The timeouts of an outage stay in the window after it ends.
  heldBack:
    - |-
      on (${cluster}) last_over_time(
        ALERTS{alertstate="firing", alertname=~"KarpenterCredential(EndpointDown|ProbeFailing)"}[${window}]
      )
  summary: A credential endpoint is slow.
  description: >-
    One {{ $labels.provider }} probe in ten takes {{ $value | humanizeDuration }} or longer, and an SDK may give up
    sooner. Look at the agent's CPU and log, and at the route to AWS.

- alert: KarpenterPodIdentityAgentMissing
  settings: {severity: warning, for: 5m, threshold: 1, window: 2m}
  by: [nodepool]
  expr: max by (${cluster}, nodepool) (karpenter_health_nodes_without_agent{${job}, nodepool!=""}) >= ${threshold}
  summary: Nodes of a pool have no ready Pod Identity agent.
  description: >-
    Pods on some nodes of pool {{ $labels.nodepool }} get no Pod Identity credentials.
    Check that the eks-pod-identity-agent DaemonSet tolerates the pool's taints and starts there.

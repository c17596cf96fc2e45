# `up` would not do: a cluster that stops writing to a shared store leaves none, and a probe pod's may stand in for it.
- alert: KarpenterExporterAbsent
  settings: {severity: warning, for: 10m, window: 1d}
  carried: false
  expr: |-
    group by (${cluster}) (
      last_over_time(karpenter_health_source_up{${job}, source="nodes"}[${window}])
      or absent_over_time(karpenter_health_source_up{${job}, source="nodes"}[${window}])
    )
    unless on (${cluster}) karpenter_health_source_up{${job}, source="nodes"}
  summary: No replica of karpenter-health-exporter is being scraped.
  description: >-
    No new Karpenter alert can fire for this cluster. Check the exporter's pods and its target in Prometheus.

- alert: KarpenterExporterBlind
  settings: {severity: warning, for: 5m, window: 2m}
  expr: max by (${cluster}) (max by (${cluster}, source) (karpenter_health_source_up{${job}}) == 0)
  summary: No replica of karpenter-health-exporter can read one of its sources.
  description: >-
    Alerts that depend on these sources cannot fire:
    {{- range query (printf "max by (source) (karpenter_health_source_up{%s}) == 0" $own) | sortByLabel "source" }}
    {{ .Labels.source }}{{ end }}. The exporter's log and status page name the error or the missing permission.

{{- if .Values.prometheus.monitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "exporter.monitor" (dict
  "root" . "component" "exporter" "job" "karpenter-health-exporter" "field" "endpoints" "relabelings" list
) }}
{{- if .Values.probeDaemonSet.enabled }}
{{- $node := dict "action" "replace" "targetLabel" "node" "sourceLabels" (list "__meta_kubernetes_pod_node_name") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "exporter.monitor" (dict
  "root" . "component" "probe" "job" "karpenter-health-exporter-probe" "field" "podMetricsEndpoints"
  "relabelings" (list $node)
) }}
{{- end }}
{{- end }}

{{- $budget := .Values.podDisruptionBudget }}
{{- if $budget.enabled }}
{{- $this := dict "root" . "component" "exporter" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "exporter.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- with $budget.unhealthyPodEvictionPolicy }}
  unhealthyPodEvictionPolicy: {{ . }}
  {{- end }}
  selector:
    matchLabels: {{- include "exporter.selector" $this | nindent 6 }}
{{- end }}

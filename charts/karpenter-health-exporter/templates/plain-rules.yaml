{{- /* A Prometheus rule file, not a Kubernetes object: for `helm template --show-only` alone. */ -}}
{{- if .Values.alerts.plain }}
{{ include "exporter.ruleGroups" . }}
{{- end }}

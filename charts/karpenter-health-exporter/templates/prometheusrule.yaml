{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "exporter.fullname" . }}
  namespace: {{ .Values.prometheusRule.namespace | default (include "exporter.namespace" .) | quote }}
  labels:
    {{- $labels := include "exporter.labels" . | fromYaml }}
    {{- range $name, $value := .Values.prometheusRule.additionalLabels }}
    {{- $_ := set $labels $name (toString $value) }}
    {{- end }}
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- include "exporter.ruleGroups" . | nindent 2 }}
{{- end }}

{{- define "exporter.scheme" -}}
{{- if and .Values.webConfig.tls (not .Values.webConfig.secretName) }}
{{- fail "webConfig.tls needs webConfig.secretName, the Secret with the web configuration and its certificate" }}
{{- end }}
{{- .Values.webConfig.tls | ternary "https" "http" }}
{{- end }}

{{- define "exporter.scrapeAnnotations" -}}
{{- if and .Values.prometheusScrape (not .Values.prometheus.monitor.enabled) -}}
prometheus.io/scrape: "true"
prometheus.io/port: "{{ .Values.service.port }}"
prometheus.io/scheme: {{ include "exporter.scheme" . }}
{{- end }}
{{- end }}

{{/*
A monitor's metadata and spec. Takes a dict of `root`, `component`, `job`, `field` (where the endpoints go) and
`relabelings`. The job is fixed, so that the alerts' selectors hold whatever the release is called.
*/}}
{{- define "exporter.monitor" -}}
{{- $monitor := .root.Values.prometheus.monitor }}
{{- $http := $monitor.http | default dict }}
{{- $job := dict "action" "replace" "targetLabel" "job" "replacement" .job }}
{{- $relabelings := concat (list $job) .relabelings ($http.relabelings | default list) }}
{{- $defaults := dict "port" "metrics" "path" "/metrics" "scheme" (include "exporter.scheme" .root) }}
{{- /* The exporter's node, nodepool and kind name what is in trouble, and must win over a target's. */}}
{{- $_ := set $defaults "honorLabels" true }}
{{- $endpoint := mergeOverwrite $defaults $http (dict "relabelings" $relabelings) }}
{{- $placed := dict "namespace" $monitor.namespace "labels" $monitor.additionalLabels -}}
metadata: {{- include "exporter.metadata" (merge $placed .) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ include "exporter.namespace" .root | quote }}]
  selector:
    matchLabels: {{- include "exporter.selector" . | nindent 6 }}
  {{ .field }}: {{- list $endpoint | toYaml | nindent 4 }}
{{- end }}

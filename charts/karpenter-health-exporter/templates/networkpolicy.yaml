{{- if .Values.networkPolicy.enabled }}
{{- $this := dict "root" . "component" "exporter" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "exporter.metadata" $this | nindent 2 }}
spec:
  podSelector:
    {{- /* Without the component, this selects the probes too. */}}
    matchLabels:
      {{- omit (include "exporter.selector" $this | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ .Values.service.port }}
      {{- with .Values.networkPolicy.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

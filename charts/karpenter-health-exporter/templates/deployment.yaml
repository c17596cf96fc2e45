{{- $this := dict "root" . "component" "exporter" "pod" .Values }}
{{- $args := list "serve" "--probe.node-name=$(NODE_NAME)" }}
{{- if not .Values.statusPage.enabled }}
{{- $args = append $args "--web.disable-status" }}
{{- end }}
{{- range $flag, $value := dict
  "controller.namespace" .Values.controller.namespace
  "controller.lease-name" .Values.controller.leaseName
  "aws.cluster-name" .Values.aws.clusterName
  "aws.region" .Values.aws.region
}}
{{- with $value }}
{{- $args = append $args (printf "--%s=%s" $flag .) }}
{{- end }}
{{- end }}
{{- $node := dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "exporter.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  selector:
    matchLabels: {{- include "exporter.selector" $this | nindent 6 }}
  template: {{- include "exporter.pod" (merge (dict "args" $args "env" (list $node)) $this) | nindent 4 }}

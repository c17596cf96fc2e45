{{- /* The probes have an account of their own, so that the exporter's IAM role does not reach every node. */}}
{{- range $component, $pod := dict "exporter" .Values "probe" .Values.probeDaemonSet }}
{{- if and $pod.serviceAccount.create (or (eq $component "exporter") $pod.enabled) }}
{{- $this := dict "root" $ "component" $component "pod" $pod "annotations" $pod.serviceAccount.annotations }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "exporter.metadata" (set $this "name" (include "exporter.serviceAccountName" $this)) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- end }}

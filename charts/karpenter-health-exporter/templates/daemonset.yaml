{{- if .Values.probeDaemonSet.enabled }}
{{- $this := dict "root" . "component" "probe" "pod" .Values.probeDaemonSet }}
{{- if not (or .Values.podIdentityProbe.enabled $this.pod.extraArgs $this.pod.env) }}
{{- fail "probeDaemonSet has nothing to probe: set podIdentityProbe.enabled, or probeDaemonSet.extraArgs" }}
{{- end }}
{{- $annotations := include "exporter.scrapeAnnotations" . | fromYaml -}}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "exporter.metadata" $this | nindent 2 }}
spec:
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* With the default of one, a single dead node would stall the rollout. */}}
      maxUnavailable: 25%
  selector:
    matchLabels: {{- include "exporter.selector" $this | nindent 6 }}
  template:
    {{- include "exporter.pod" (merge (dict "args" (list "probe") "annotations" $annotations) $this) | nindent 4 }}
{{- end }}

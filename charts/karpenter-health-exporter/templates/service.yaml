{{- $annotations := merge (dict) .Values.service.annotations (include "exporter.scrapeAnnotations" . | fromYaml) }}
{{- $this := dict "root" . "component" "exporter" "annotations" $annotations -}}
apiVersion: v1
kind: Service
metadata: {{- include "exporter.metadata" $this | nindent 2 }}
spec:
  {{- /* An exporter that cannot list nodes is not ready, and must be scraped to say so. */}}
  publishNotReadyAddresses: true
  selector: {{- include "exporter.selector" $this | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.service.port }}
      targetPort: metrics

{{- if .Values.serviceMonitor.enabled }}
# Only so that Prometheus finds the workers.
apiVersion: v1
kind: Service
{{ include "sedfleet.metadata" (list . "workers" "worker") }}
spec:
  clusterIP: None
  selector: {{- include "sedfleet.selector" (list . "worker") | nindent 4 }}
  ports:
    - { name: health, port: 7071, targetPort: health }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sedfleet.metadata" (list . "metrics" "") }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "sedfleet.selector" (list . "") | nindent 6 }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [coordinator, worker] }
  endpoints:
    - { port: health, path: /metrics, interval: {{ .Values.serviceMonitor.interval }} }
{{- end }}

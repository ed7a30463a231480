apiVersion: v1
kind: Service
{{ include "sedfleet.metadata" (list . "coordinator" "coordinator") }}
spec:
  selector: {{- include "sedfleet.selector" (list . "coordinator") | nindent 4 }}
  ports:
    - { name: grpc, port: 7070, targetPort: grpc }
    - { name: health, port: 7071, targetPort: health }
    - { name: dashboard, port: 7072, targetPort: dashboard }
{{- if .Values.coordinator.expose.type }}
---
# Apart, because the health port has no token.
apiVersion: v1
kind: Service
{{ include "sedfleet.metadata" (list . "external" "external") }}
  annotations: {{ toJson .Values.coordinator.expose.annotations }}
spec:
  type: {{ .Values.coordinator.expose.type }}
  # Keeps a client's own address, for the NetworkPolicy.
  externalTrafficPolicy: Local
  selector: {{- include "sedfleet.selector" (list . "coordinator") | nindent 4 }}
  ports:
    - { name: grpc, port: 7070, targetPort: grpc }
{{- end }}

{{- with .Values.modelFiles }}
apiVersion: v1
kind: ConfigMap
{{ include "sedfleet.metadata" (list $ "models" "") }}
data:
  {{- range $name, $text := . }}
  {{ $name }}.mjs: {{ toJson $text }}
  {{- end }}
{{- end }}

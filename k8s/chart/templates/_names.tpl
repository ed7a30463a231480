{{/* Short enough for the longest suffix and for the hash that a StatefulSet adds to it. */}}
{{- define "sedfleet.name" -}}
{{- $name := ternary .Release.Name (print "sedfleet-" .Release.Name) (hasPrefix "sedfleet" .Release.Name) | replace "." "-" -}}
{{- ternary (print (trunc 33 $name) "-" (sha256sum $name | trunc 6)) $name (gt (len $name) 40) -}}
{{- end }}

{{- define "sedfleet.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (print (include "sedfleet.name" .) "-tokens") }}
{{- end }}

{{- define "sedfleet.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "sedfleet.name" .) "-tls") }}
{{- end }}

{{/* Not empty if the chart runs NATS. */}}
{{- define "sedfleet.ownNats" -}}
{{ if and .Values.nats.enabled (not .Values.nats.external.existingSecret) }}true{{ end }}
{{- end }}

{{/* Takes (list $ KIND), where KIND is cpu or cuda. */}}
{{- define "sedfleet.image" -}}
{{- $root := first . -}}
{{- $repository := required "set image.repository to where you pushed the images of k8s/Dockerfile" $root.Values.image.repository -}}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion -}}
{{ $repository }}:{{ include "sedfleet.text" $tag }}-{{ last . }}
{{- end }}

{{/* A values file's numbers are floats, and would be printed as 2.0270102e+07. */}}
{{- define "sedfleet.text" -}}
{{ kindIs "float64" . | ternary (int64 .) . }}
{{- end }}

{{/* Takes (list $ COMPONENT). An empty component selects the whole release. */}}
{{- define "sedfleet.selector" -}}
app.kubernetes.io/name: sedfleet
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Takes (list $ SUFFIX COMPONENT). The labels come last, so that a template can add to them. */}}
{{- define "sedfleet.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "sedfleet.name" $root }}-{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "sedfleet.selector" (list $root (last .)) | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- /* Each is generated once. An upgrade reads it back from the cluster. */}}
{{- if not .Values.tokens.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "sedfleet.tokensSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
{{ include "sedfleet.metadata" (list . "tokens" "") }}
data:
  {{- range list "token" "worker-token" "nats-token" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- if not .Values.tls.existingSecret }}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace (include "sedfleet.tlsSecret" .)).data }}
{{- if not $tls }}
{{- $host := print (include "sedfleet.name" .) "-coordinator" }}
{{- $made := genSelfSignedCert $host nil (list $host) 36500 }}
{{- $tls = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $der := regexReplaceAll "-----[A-Z ]+-----|\\s" (get $tls "tls.crt" | b64dec) "" | b64dec }}
---
apiVersion: v1
kind: Secret
{{ include "sedfleet.metadata" (list . "tls" "") }}
type: kubernetes.io/tls
data:
  tls.crt: {{ get $tls "tls.crt" }}
  tls.key: {{ get $tls "tls.key" }}
  pin: {{ sha256sum $der | b64enc }}
{{- end }}

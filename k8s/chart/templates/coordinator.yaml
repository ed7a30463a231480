{{- $name := include "sedfleet.name" . }}
{{- $values := .Values.coordinator }}
{{- $external := .Values.nats.external }}
{{- $natsFiles := and $external.existingSecret (compact (list $external.credsKey $external.caKey)) }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "sedfleet.metadata" (list . "coordinator" "coordinator") }}
spec:
  replicas: 1
  serviceName: {{ $name }}-coordinator
  # Under the default policy, a pod that never became ready would block the upgrade that repairs it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sedfleet.selector" (list . "coordinator") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sedfleet.selector" (list . "coordinator") | nindent 8 }}
      annotations:
        {{- include "sedfleet.modelsAnnotation" . | nindent 8 }}
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "sedfleet.pod" (list . $values) | nindent 6 }}
      terminationGracePeriodSeconds: 120
      containers:
        - name: coordinator
          image: {{ include "sedfleet.image" (list . "cpu") | quote }}
          args:
            - coordinator
            - --out=/state/runs
            {{- if .Values.data.existingClaim }}
            - --data=/data
            {{- end }}
            - --listen={{ .Values.listenAddress }}:7070
            - --health={{ .Values.listenAddress }}:7071
            # A port-forward reaches loopback, where a browser needs no certificate.
            - --dashboard={{ empty $values.dashboardHosts | ternary "127.0.0.1" .Values.listenAddress }}:7072
            {{- range $values.dashboardHosts }}
            - --dashboard-host={{ . }}
            {{- end }}
            - --token-file=/secrets/tokens/token
            - --worker-token-file=/secrets/tokens/worker-token
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            {{- if and $natsFiles $external.credsKey }}
            - --nats-creds=/secrets/nats/{{ $external.credsKey }}
            {{- end }}
            {{- if and $natsFiles $external.caKey }}
            - --nats-ca=/secrets/nats/{{ $external.caKey }}
            {{- end }}
            - --disk-budget={{ $values.diskBudget }}
            - --device=cpu
            {{- if or .Values.workers.gpu.enabled .Values.workers.cpu.enabled }}
            - --prefer={{ ternary "cuda" "cpu" .Values.workers.gpu.enabled }}
            {{- end }}
          env:
            - { name: SEDFLEET_CACHE, value: /state/cache }
            {{- if $external.existingSecret }}
            - name: SEDFLEET_NATS
              valueFrom:
                secretKeyRef: { name: {{ quote $external.existingSecret }}, key: url }
            {{- else if .Values.nats.enabled }}
            - name: NATS_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "sedfleet.tokensSecret" . | quote }}, key: nats-token }
            - { name: SEDFLEET_NATS, value: 'nats://$(NATS_TOKEN)@{{ $name }}-nats:4222' }
            {{- end }}
            {{- include "sedfleet.modelsEnv" . | nindent 12 }}
            {{- include "sedfleet.env" $values.env | indent 12 }}
          ports:
            - { name: grpc, containerPort: 7070 }
            - { name: health, containerPort: 7071 }
            - { name: dashboard, containerPort: 7072 }
          resources: {{ toJson $values.resources }}
          {{- include "sedfleet.container" (list . "/readyz" "/healthz") | nindent 10 }}
          volumeMounts:
            - { name: state, mountPath: /state }
            - { name: tmp, mountPath: /tmp }
            - { name: tokens, mountPath: /secrets/tokens, readOnly: true }
            - { name: tls, mountPath: /secrets/tls, readOnly: true }
            {{- if $natsFiles }}
            - { name: nats, mountPath: /secrets/nats, readOnly: true }
            {{- end }}
            {{- if .Values.data.existingClaim }}
            - { name: data, mountPath: /data, readOnly: true{{ with .Values.data.subPath }}, subPath: {{ quote . }}{{ end }} }
            {{- end }}
            {{- include "sedfleet.modelsMount" . | nindent 12 }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: tokens
          secret: { secretName: {{ include "sedfleet.tokensSecret" . | quote }}, defaultMode: 0440 }
        - name: tls
          secret: { secretName: {{ include "sedfleet.tlsSecret" . | quote }}, defaultMode: 0440 }
        {{- if $natsFiles }}
        - name: nats
          secret: { secretName: {{ quote $external.existingSecret }}, defaultMode: 0440 }
        {{- end }}
        {{- with .Values.data.existingClaim }}
        - name: data
          persistentVolumeClaim: { claimName: {{ quote . }}, readOnly: true }
        {{- end }}
        {{- include "sedfleet.modelsVolume" . | nindent 8 }}
  volumeClaimTemplates:
    - metadata: { name: state }
      spec: {{- include "sedfleet.claim" $values.storage | nindent 8 }}

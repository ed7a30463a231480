{{- if include "sedfleet.ownNats" . }}
{{- $name := include "sedfleet.name" . }}
{{- $values := .Values.nats }}
apiVersion: v1
kind: ConfigMap
{{ include "sedfleet.metadata" (list . "nats" "nats") }}
data:
  nats.conf: |
    authorization { token: $QUOTED_TOKEN }
---
apiVersion: v1
kind: Service
{{ include "sedfleet.metadata" (list . "nats" "nats") }}
spec:
  selector: {{- include "sedfleet.selector" (list . "nats") | nindent 4 }}
  ports:
    - { name: nats, port: 4222, targetPort: nats }
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "sedfleet.metadata" (list . "nats" "nats") }}
spec:
  replicas: 1
  serviceName: {{ $name }}-nats
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sedfleet.selector" (list . "nats") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sedfleet.selector" (list . "nats") | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "sedfleet.pod" (list . $values) | nindent 6 }}
      containers:
        - name: nats
          image: {{ $values.image | default (include "sedfleet.image" (list . "cpu")) | quote }}
          command: [nats-server]
          args:
            - --config=/config/nats.conf
            - --jetstream
            - --store_dir=/state
            - '--addr={{ trimAll "[]" .Values.listenAddress }}'
            - --port=4222
            - --http_port=8222
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "sedfleet.tokensSecret" . | quote }}, key: nats-token }
            # NATS parses a variable's value, and takes one that starts with a digit for a number.
            - { name: QUOTED_TOKEN, value: '"$(TOKEN)"' }
            {{- include "sedfleet.env" $values.env | indent 12 }}
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: health, containerPort: 8222 }
          resources: {{ toJson $values.resources }}
          {{- include "sedfleet.container" (list . "/healthz" "/healthz?js-enabled-only=true") | nindent 10 }}
          volumeMounts:
            - { name: state, mountPath: /state }
            - { name: config, mountPath: /config, readOnly: true }
      volumes:
        - { name: config, configMap: { name: {{ $name }}-nats } }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec: {{- include "sedfleet.claim" $values.storage | nindent 8 }}
{{- end }}

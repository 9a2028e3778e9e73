{{- define "rbm.name" -}}
{{ .Release.Name | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "rbm.secret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "rbm.name" .)) }}
{{- end }}

{{/* This and the next take the chart's context as `root`, and writer or replica as `role`. */}}
{{- define "rbm.labels" -}}
app.kubernetes.io/name: rbm
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .role }}
{{- end }}

{{- define "rbm.pod" -}}
{{- $values := .root.Values }}
{{- $writes := eq .role "writer" }}
{{- $image := printf "%s:%v" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) }}
{{- $own := ternary $values.writer $values.replicas $writes -}}
metadata:
  labels: {{- include "rbm.labels" . | nindent 4 }}
spec:
  automountServiceAccountToken: false
  # Their variables could begin with RBM_ too.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 40
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: {{ int $values.user }}
    runAsGroup: {{ int $values.group }}
    fsGroup: {{ int $values.group }}
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- if not $writes }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "rbm.labels" . | nindent 10 }}
  {{- end }}
  {{- if and $writes $values.volume.takeOwnership }}
  initContainers:
    - name: take-ownership
      image: {{ $image | quote }}
      # A volume that refuses may still be writable. If it is not, the writer says so.
      command: [sh, -c, 'chown "$0" "$1" || true', "{{ int $values.user }}:{{ int $values.group }}", /data]
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        runAsNonRoot: false
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL], add: [CHOWN]}
      volumeMounts:
        - {name: data, mountPath: /data}
  {{- end }}
  containers:
    - name: rbm
      image: {{ $image | quote }}
      args:
        # Both IPv6 and IPv4, whichever the pod has.
        - "--listen=[::]:50051"
        - "--http-listen=[::]:8080"
        - --data-dir=/data
        {{- if not $writes }}
        - --read-only
        {{- end }}
      env:
        - name: RBM_TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "rbm.secret" .root }}, key: token}}
        - name: RBM_READ_TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "rbm.secret" .root }}, key: read-token}}
        {{- range $name, $value := $own.env }}
        - name: {{ $name }}
          value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
        {{- end }}
      ports:
        - {name: grpc, containerPort: 50051}
        - {name: http, containerPort: 8080}
      startupProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 2
        failureThreshold: 150
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
        timeoutSeconds: 3
      livenessProbe:
        httpGet: {path: /livez, port: http}
        timeoutSeconds: 5
        failureThreshold: 6
      {{- if not $writes }}
      lifecycle:
        # Until the Services have stopped sending it new connections.
        preStop: {exec: {command: [sleep, "5"]}}
      {{- end }}
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /data, readOnly: {{ not $writes }}}
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: {{ $values.volume.existingClaim | default (printf "%s-data" (include "rbm.name" .root)) }}
{{- end }}

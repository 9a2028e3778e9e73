{{- $replica := dict "root" . "role" "replica" -}}
{{- $name := printf "%s-replicas" (include "rbm.name" .) -}}
{{- $autoscaling := .Values.replicas.autoscaling -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "rbm.labels" $replica | nindent 4 }}
spec:
  {{- if not $autoscaling.enabled }}
  replicas: {{ .Values.replicas.count }}
  {{- end }}
  # Cluster DNS may take half a minute to name a new replica.
  minReadySeconds: 35
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "rbm.labels" $replica | nindent 6 }}
  template: {{- include "rbm.pod" $replica | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "rbm.labels" $replica | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "rbm.labels" $replica | nindent 6 }}
{{- if $autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{- include "rbm.labels" $replica | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $autoscaling.min }}
  maxReplicas: {{ $autoscaling.max }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $autoscaling.cpuPercent }}}
{{- end }}

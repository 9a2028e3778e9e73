{{- $writer := dict "root" . "role" "writer" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rbm.name" . }}-writer
  labels: {{- include "rbm.labels" $writer | nindent 4 }}
spec:
  replicas: 1
  # A second writer would refuse to start beside the first.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "rbm.labels" $writer | nindent 6 }}
  template: {{- include "rbm.pod" $writer | nindent 4 }}

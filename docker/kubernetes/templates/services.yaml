{{- range $suffix, $role := dict "writer" "writer" "replicas" "replica" "balanced" "replica" }}
{{- $pods := dict "root" $ "role" $role }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rbm.name" $ }}-{{ $suffix }}
  labels: {{- include "rbm.labels" $pods | nindent 4 }}
spec:
  {{- if eq $suffix "replicas" }}
  # Its name stands for every replica's address, so that gRPC clients share out each call.
  clusterIP: None
  {{- end }}
  selector: {{- include "rbm.labels" $pods | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8080, targetPort: http}
{{- end }}

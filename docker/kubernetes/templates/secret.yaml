{{- if not .Values.tokens.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "rbm.secret" .)).data | default dict -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "rbm.secret" . }}
data:
  {{- range list "token" "read-token" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}

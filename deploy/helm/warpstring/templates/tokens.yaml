{{- with .Values.auth.tokens -}}
apiVersion: v1
kind: Secret
{{ include "warpstring.metadata" (dict "root" $ "suffix" "-tokens") }}
type: Opaque
data:
  {{ quote $.Values.auth.tokenKey }}: {{ printf "%s\n" (join "\n" .) | b64enc | quote }}
{{- end }}

{{- with .Values.patterns.sets -}}
apiVersion: v1
kind: ConfigMap
{{ include "warpstring.metadata" (dict "root" $ "suffix" "-patterns") }}
data:
  {{- range $name, $set := . }}
  {{ printf "%s.json" $name | quote }}: {{ toRawJson $set | quote }}
  {{- end }}
{{- end }}

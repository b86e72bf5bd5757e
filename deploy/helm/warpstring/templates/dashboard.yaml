{{- $dashboard := .Values.monitoring.dashboard -}}
{{- if $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "warpstring.metadata" (dict "root" . "suffix" "-dashboard" "labels" $dashboard.labels "annotations" $dashboard.annotations) }}
data:
  warpstring.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}

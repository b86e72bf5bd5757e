{{- if .Values.monitoring.rules.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "warpstring.metadata" (dict "root" . "labels" .Values.monitoring.rules.labels) }}
spec:
  {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}

{{- $monitor := .Values.monitoring.serviceMonitor -}}
{{- if $monitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "warpstring.metadata" (dict "root" . "labels" $monitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "warpstring.selector" . | nindent 6 }}
      app.kubernetes.io/component: headless
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ int $monitor.intervalSeconds }}s
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "warpstring.name" . }}
{{- end }}

{{- if .Values.disruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "warpstring.metadata" (dict "root" .) }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  {{- /* A pod that cannot start on a broken GPU must not block that node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "warpstring.selector" . | nindent 6 }}
{{- end }}

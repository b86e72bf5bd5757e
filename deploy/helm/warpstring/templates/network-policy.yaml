{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "warpstring.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "warpstring.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := dict "grpc" .Values.networkPolicy.clients "metrics" .Values.networkPolicy.scrapers }}
    {{- /* A rule without peers would admit everyone. */}}
    {{- if $peers }}
    - ports:
        - port: {{ $port }}
      from:
        {{- toYaml $peers | nindent 8 }}
    {{- end }}
    {{- end }}
{{- end }}

apiVersion: v1
kind: Service
{{ include "warpstring.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  internalTrafficPolicy: {{ .Values.service.internalTrafficPolicy }}
  selector:
    {{- include "warpstring.selector" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ int .Values.service.port }}
      targetPort: grpc
      {{- /* A mesh goes by this, and cannot read gRPC inside the server's own TLS. */}}
      appProtocol: {{ empty .Values.tls.secret | ternary "grpc" "tls" }}

apiVersion: v1
kind: Service
{{ include "warpstring.metadata" (dict "root" . "suffix" "-headless" "labels" (dict "app.kubernetes.io/component" "headless")) }}
spec:
  clusterIP: None
  selector:
    {{- include "warpstring.selector" . | nindent 4 }}
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: {{ empty .Values.tls.secret | ternary "grpc" "tls" }}
    - name: metrics
      port: 9464
      targetPort: metrics
      appProtocol: http

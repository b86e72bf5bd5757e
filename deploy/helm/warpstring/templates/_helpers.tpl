{{/* Always holds "warpstring", by which the rules find the job, and leaves room for a suffix. */}}
{{- define "warpstring.name" -}}
{{- if contains "warpstring" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 42 | trimSuffix "-" }}-warpstring
{{- end -}}
{{- end }}

{{- define "warpstring.selector" -}}
app.kubernetes.io/name: warpstring
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "warpstring.labels" -}}
{{ include "warpstring.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes a dict: `root`, and optionally the name's `suffix`, more `labels` and `annotations`. */}}
{{- define "warpstring.metadata" -}}
metadata:
  name: {{ include "warpstring.name" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- merge (include "warpstring.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "warpstring.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* The name of the Secret of tokens, or nothing. */}}
{{- define "warpstring.tokenSecret" -}}
{{- if .Values.auth.tokens -}}
{{ include "warpstring.name" . }}-tokens
{{- else -}}
{{ .Values.auth.tokenSecret }}
{{- end -}}
{{- end }}

{{/* The name of the ConfigMap of pattern sets, or nothing. */}}
{{- define "warpstring.patternsConfigMap" -}}
{{- if .Values.patterns.sets -}}
{{ include "warpstring.name" . }}-patterns
{{- else -}}
{{ .Values.patterns.configMap }}
{{- end -}}
{{- end }}

{{/* The volumes, by name. Each is mounted whole, as Kubernetes never updates a subPath. */}}
{{- define "warpstring.volumes" -}}
{{- with include "warpstring.tokenSecret" . }}
tokens:
  secret:
    secretName: {{ quote . }}
    items: [{key: {{ quote $.Values.auth.tokenKey }}, path: tokens}]
{{- end }}
{{- with .Values.tls.secret }}
tls:
  secret:
    secretName: {{ quote . }}
    items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end }}
{{- with .Values.auth.clientCaSecret }}
client-ca:
  secret:
    secretName: {{ quote . }}
    items: [{key: {{ quote $.Values.auth.clientCaKey }}, path: ca.crt}]
{{- end }}
{{- with include "warpstring.patternsConfigMap" . }}
patterns:
  configMap:
    name: {{ quote . }}
{{- end }}
{{- end }}

{{/* Replicas on one node would contend for the socket in sharedMemory.hostPath. */}}
{{- define "warpstring.affinity" -}}
{{- $affinity := deepCopy .Values.affinity -}}
{{- if .Values.sharedMemory.hostPath -}}
{{- $key := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $apart := $affinity.podAntiAffinity | default dict -}}
{{- $replicas := dict "matchLabels" (include "warpstring.selector" . | fromYaml) -}}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $replicas -}}
{{- $_ := set $affinity "podAntiAffinity" (set $apart $key (append (get $apart $key | default list) $term)) -}}
{{- end -}}
{{ toYaml $affinity }}
{{- end }}

{{- define "warpstring.args" -}}
{{- $server := .Values.server -}}
- "--listen={{ $server.host }}:50051"
- "--metrics-listen={{ $server.host }}:9464"
- --backend={{ $server.backend | default (ternary "cuda" "cpu" .Values.gpu.enabled) }}
- --log-format={{ $server.logFormat }}
- --drain-seconds={{ int .Values.drain.seconds }}
- --drain-delay-seconds={{ int .Values.drain.delaySeconds }}
- --max-connection-age-seconds={{ int $server.maxConnectionAgeSeconds }}
{{- if include "warpstring.tokenSecret" . }}
- --token-file=/etc/warpstring/tokens/tokens
{{- end }}
{{- if .Values.tls.secret }}
- --tls-cert=/etc/warpstring/tls/tls.crt
- --tls-key=/etc/warpstring/tls/tls.key
{{- end }}
{{- if .Values.auth.clientCaSecret }}
- --tls-client-ca=/etc/warpstring/client-ca/ca.crt
{{- end }}
{{- if .Values.auth.allowUnauthenticated }}
- --allow-unauthenticated
{{- end }}
{{- if include "warpstring.patternsConfigMap" . }}
- --patterns-dir=/etc/warpstring/patterns
{{- end }}
{{- if .Values.sharedMemory.enabled }}
- --shm-socket=/run/warpstring/shm.sock
- --shm-access={{ .Values.sharedMemory.access }}
{{- end }}
{{- range $flag, $value := $server.flags }}
{{- /* Helm reads numbers as floats, and would print a large one with an exponent. */}}
- --{{ $flag }}={{ kindIs "string" $value | ternary $value (int64 $value) }}
{{- end }}
{{- range $server.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

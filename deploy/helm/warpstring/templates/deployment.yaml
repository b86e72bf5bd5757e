{{- include "warpstring.checks" . -}}
{{- $gpu := .Values.gpu -}}
{{- $volumes := include "warpstring.volumes" . | fromYaml -}}
{{- $shm := .Values.sharedMemory -}}
{{- $shmMount := dict "name" "shm" "mountPath" "/run/warpstring" -}}
{{- $resources := deepCopy .Values.resources -}}
{{- $tolerations := .Values.tolerations -}}
{{- if $gpu.enabled -}}
{{- $resources = merge $resources (dict "limits" (dict $gpu.resource 1)) -}}
{{- $tolerations = concat $gpu.tolerations $tolerations -}}
{{- end -}}
{{- $fewest := ternary .Values.autoscaling.minReplicas .Values.replicas .Values.autoscaling.enabled -}}
apiVersion: apps/v1
kind: Deployment
{{ include "warpstring.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  strategy:
    {{- with .Values.strategy }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      {{- if $shm.hostPath }}
      {{- /* A new pod cannot join an old one on its node. */}}
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      {{- /* With every GPU taken, a new pod can start only once an old one has gone. */}}
      maxUnavailable: {{ and $gpu.enabled (gt (int $fewest) 1) | ternary 1 0 }}
      {{- end }}
    {{- end }}
  selector:
    matchLabels:
      {{- include "warpstring.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "warpstring.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- /* A Service named warpstring would otherwise set variables WARPSTRING_*. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drain.seconds 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- if and $gpu.enabled $gpu.runtimeClassName }}
      runtimeClassName: {{ quote $gpu.runtimeClassName }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector:
        {{- merge (deepCopy .Values.nodeSelector) (dict "kubernetes.io/arch" "amd64") | toYaml | nindent 8 }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "warpstring.affinity" . | fromYaml }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "warpstring.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: server
          image: {{ include "warpstring.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "warpstring.args" . | nindent 12 }}
          {{- with .Values.server.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: grpc
              containerPort: 50051
            - name: metrics
              containerPort: 9464
          {{- range $probe, $path := dict "startup" "/readyz" "readiness" "/readyz" "liveness" "/healthz" }}
          {{ $probe }}Probe:
            httpGet:
              path: {{ $path }}
              port: metrics
            {{- get $.Values.probes $probe | toYaml | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- if or $volumes $shm.enabled }}
          volumeMounts:
            {{- range $name, $_ := $volumes }}
            - name: {{ $name }}
              mountPath: /etc/warpstring/{{ $name }}
              readOnly: true
            {{- end }}
            {{- if $shm.enabled }}
            {{- list $shmMount | toYaml | nindent 12 }}
            {{- end }}
          {{- end }}
        {{- range deepCopy .Values.sidecars }}
        {{- if $shm.enabled }}
        {{- $_ := set . "volumeMounts" (append (.volumeMounts | default list) $shmMount) }}
        {{- end }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
      {{- if or $volumes $shm.enabled }}
      volumes:
        {{- range $name, $source := $volumes }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
        {{- if $shm.hostPath }}
        - name: shm
          hostPath:
            path: {{ quote $shm.hostPath }}
            type: Directory
        {{- else if $shm.enabled }}
        - name: shm
          emptyDir: {}
        {{- end }}
      {{- end }}

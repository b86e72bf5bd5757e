{{/* A size that has passed the schema, in bytes. */}}
{{- define "warpstring.bytes" -}}
{{- $text := kindIs "string" . | ternary . (int64 . | toString) -}}
{{- $units := dict "" 1 "B" 1 "KB" 1e3 "MB" 1e6 "GB" 1e9 "TB" 1e12 "KiB" 1024 "MiB" 1048576 "GiB" 1073741824 "TiB" 1099511627776 -}}
{{ mul (regexFind "[0-9]+" $text | atoi) (get $units (regexFind "[A-Z].*" $text)) }}
{{- end }}

{{/* Refuses values that pass the schema, but would give an open or a broken service. */}}
{{- define "warpstring.checks" -}}
{{- $problems := list -}}
{{- $auth := .Values.auth -}}
{{- $tls := .Values.tls -}}
{{- $server := .Values.server -}}
{{- $authenticated := or $auth.tokenSecret $auth.tokens $auth.clientCaSecret -}}

{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name) -}}
{{- $problems = append $problems "the release's name becomes a Service's, so it must start with a letter and hold no dot" -}}
{{- end -}}
{{- if not .Values.image.repository -}}
{{- $problems = append $problems "set image.repository to where you pushed the image" -}}
{{- end -}}

{{- if not (or $authenticated $auth.allowUnauthenticated) -}}
{{- $problems = append $problems "say who may call: set auth.tokenSecret, auth.tokens or auth.clientCaSecret, or else auth.allowUnauthenticated=true" -}}
{{- end -}}
{{- if and $authenticated $auth.allowUnauthenticated -}}
{{- $problems = append $problems "auth.allowUnauthenticated contradicts the tokens or client certificates under auth" -}}
{{- end -}}
{{- if and $auth.tokenSecret $auth.tokens -}}
{{- $problems = append $problems "set auth.tokenSecret or auth.tokens, not both" -}}
{{- end -}}
{{- if not (or $tls.secret $tls.allowPlaintext) -}}
{{- $problems = append $problems "set tls.secret, or else tls.allowPlaintext=true to send tokens and data unencrypted" -}}
{{- end -}}
{{- if and $tls.secret $tls.allowPlaintext -}}
{{- $problems = append $problems "tls.allowPlaintext contradicts tls.secret: the port speaks one or the other" -}}
{{- end -}}
{{- if and $auth.clientCaSecret (not $tls.secret) -}}
{{- $problems = append $problems "auth.clientCaSecret needs tls.secret" -}}
{{- end -}}
{{- if and (ne .Values.service.type "ClusterIP") (not (and $authenticated $tls.secret)) -}}
{{- $problems = append $problems (printf "service.type %s reaches beyond the cluster, so it needs authentication and tls.secret" .Values.service.type) -}}
{{- end -}}

{{- if and .Values.patterns.sets .Values.patterns.configMap -}}
{{- $problems = append $problems "set patterns.sets or patterns.configMap, not both" -}}
{{- end -}}
{{- range $name, $set := .Values.patterns.sets -}}
{{- if and $set.labels (ne (len $set.labels) (len (or $set.literals $set.binary_literals $set.regexes list))) -}}
{{- $problems = append $problems (printf "patterns.sets.%s needs one label for each pattern, or none" $name) -}}
{{- end -}}
{{- end -}}
{{- if and (eq $server.backend "cuda") (not .Values.gpu.enabled) -}}
{{- $problems = append $problems "server.backend cuda needs gpu.enabled" -}}
{{- end -}}
{{- if and (eq $server.backend "cpu") .Values.gpu.enabled -}}
{{- $problems = append $problems "server.backend cpu would leave a GPU idle: set gpu.enabled=false" -}}
{{- end -}}
{{- if ge (int .Values.drain.delaySeconds) (int .Values.drain.seconds) -}}
{{- $problems = append $problems "drain.delaySeconds must be less than drain.seconds, of which it is a part" -}}
{{- end -}}

{{- with .Values.sharedMemory -}}
{{- if and .hostPath (not .enabled) -}}
{{- $problems = append $problems "sharedMemory.hostPath needs sharedMemory.enabled" -}}
{{- end -}}
{{- if and .enabled (not (or .hostPath $.Values.sidecars)) -}}
{{- $problems = append $problems "nobody could reach the shared memory: add sidecars, or set sharedMemory.hostPath" -}}
{{- end -}}
{{- end -}}
{{- range .Values.sidecars -}}
{{- if eq .name "server" -}}
{{- $problems = append $problems "a sidecar cannot be named server" -}}
{{- end -}}
{{- end -}}

{{- /* The least and the most that the server takes, then any total that bounds it. */ -}}
{{- $sizes := dict
  "max-device-bytes" (list "0" "1TiB")
  "max-batch-bytes" (list "1KiB" "256MiB")
  "max-request-bytes" (list "1B" "1GiB" "max-queue-bytes")
  "max-row-bytes" (list "8B" "1GiB")
  "max-response-bytes" (list "1B" "1GiB" "max-unsent-bytes")
  "max-queue-bytes" (list "4KiB" "1TiB")
  "max-unsent-bytes" (list "1B" "1TiB")
  "max-receive-bytes" (list "32MiB" "1TiB")
  "pattern-cache-bytes" (list "0" "1TiB" "max-pattern-bytes")
  "max-pattern-bytes" (list "1B" "1TiB")
  "max-shared-request-bytes" (list "1B" "1GiB")
  "max-shm-bytes" (list "1B" "1TiB")
  "max-client-shm-bytes" (list "0" "1TiB" "max-shm-bytes")
  "max-bit-buffer-bytes" (list "1B" "64MiB" "max-bit-memory-bytes")
  "max-bit-memory-bytes" (list "64KiB" "1TiB")
  "max-bit-work-bytes" (list "16KiB" "16GiB")
-}}
{{- range $flag, $bounds := $sizes -}}
{{- if hasKey $server.flags $flag -}}
{{- $bytes := include "warpstring.bytes" (get $server.flags $flag) | int64 -}}
{{- $least := index $bounds 0 -}}
{{- $most := index $bounds 1 -}}
{{- if or (lt $bytes (include "warpstring.bytes" $least | int64)) (gt $bytes (include "warpstring.bytes" $most | int64)) -}}
{{- $problems = append $problems (printf "server.flags.%s must be from %s to %s" $flag $least $most) -}}
{{- end -}}
{{- range $total := slice $bounds 2 -}}
{{- if and (hasKey $server.flags $total) (gt $bytes (include "warpstring.bytes" (get $server.flags $total) | int64)) -}}
{{- $problems = append $problems (printf "server.flags.%s must not exceed %s" $flag $total) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- with .Values.autoscaling -}}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) -}}
{{- $problems = append $problems "autoscaling.minReplicas must not exceed autoscaling.maxReplicas" -}}
{{- end -}}
{{- if and .enabled (ge (int (get $server.flags "max-batch-delay-us")) (mul .targetQueueMilliseconds 1000)) -}}
{{- $problems = append $problems "autoscaling.targetQueueMilliseconds must exceed max-batch-delay-us, which even an idle replica waits" -}}
{{- end -}}
{{- end -}}

{{- $managed := list "listen" "metrics-listen" "backend" "log-format" "drain-seconds" "drain-delay-seconds" "max-connection-age-seconds" "token-file" "tls-cert" "tls-key" "tls-client-ca" "allow-unauthenticated" "patterns-dir" "shm-socket" "shm-access" -}}
{{- range $flag := concat $managed (keys $server.flags | sortAlpha) -}}
{{- range $server.extraArgs -}}
{{- if eq (splitList "=" . | first) (print "--" $flag) -}}
{{- $problems = append $problems (printf "server.extraArgs must not hold --%s, which the chart sets from its values" $flag) -}}
{{- end -}}
{{- end -}}
{{- range $server.extraEnv -}}
{{- if eq .name (print "WARPSTRING_" ($flag | replace "-" "_" | upper)) -}}
{{- $problems = append $problems (printf "server.extraEnv must not hold %s, which the chart sets from its values" .name) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- if $problems -}}
{{- fail (printf "\n\n- %s" (join "\n- " $problems)) -}}
{{- end -}}
{{- end }}

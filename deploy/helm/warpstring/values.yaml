# An installation needs image.repository, a choice under `auth` and a choice under `tls`.
# docs/deployment.md walks through them.

image:
  # Where you pushed the image that the Dockerfile builds.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  # sha256:..., which outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Ignored under autoscaling.
replicas: 2

# Each replica takes one GPU.
gpu:
  enabled: true
  # Or a MIG slice, such as nvidia.com/mig-1g.10gb.
  resource: nvidia.com/gpu
  # Often "nvidia", where NVIDIA's runtime is not the nodes' default.
  runtimeClassName: ""
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule

# Who may call. With both tokens and client certificates, a client needs both.
auth:
  # A Secret of yours, whose entry `tokenKey` holds a token a line.
  tokenSecret: ""
  tokenKey: tokens
  # Or the tokens themselves, which Helm then also keeps in its release history.
  tokens: []
  # A Secret of yours, whose entry `clientCaKey` holds the authorities of client certificates.
  clientCaSecret: ""
  clientCaKey: ca.crt
  # Or anyone who can reach the pods.
  allowUnauthenticated: false

tls:
  # A Secret with tls.crt and tls.key, as cert-manager and `kubectl create secret tls` make it.
  secret: ""
  # Or no encryption, as behind a service mesh that has its own.
  allowPlaintext: false

# Pattern sets that clients pick by name. A change needs no restart.
patterns:
  # NAME: a Patterns message, such as `outages: {literals: [timed out, connection refused]}`.
  sets: {}
  # Or a ConfigMap of yours, with entries NAME.json.
  configMap: ""

server:
  # auto, cuda or cpu. If empty: cuda with a GPU, so that a pod whose GPU fails restarts, else cpu.
  backend: ""
  logFormat: json
  # "[::]" in an IPv6 cluster.
  host: 0.0.0.0
  # Clients reconnect after this long, and so find new replicas.
  maxConnectionAgeSeconds: 120
  # Limits and tuning, by the names in docs/server.md, such as `max-queue-bytes: 2GiB`.
  flags: {}
  extraArgs: []
  extraEnv: []

# Lets clients on the same node pass rows through memory. The socket is /run/warpstring/shm.sock.
sharedMemory:
  enabled: false
  # If empty, only the sidecars reach the socket. Otherwise a folder on each node, which other pods
  # mount. It must exist, be writable by the server's user, and serve no other release. A node then
  # runs at most one replica. The baseline and restricted Pod Security levels forbid this.
  hostPath: ""
  # Who may connect: the server's user, its group too, or all who see the folder.
  access: group

# More containers for each pod. They call 127.0.0.1:50051, and get the socket's folder mounted.
sidecars: []

# The pod's grace period is `seconds` and five more.
drain:
  # The longest time from SIGTERM to the exit.
  seconds: 25
  # The first part of it, in which calls are still accepted while endpoints and DNS catch up.
  delaySeconds: 5

# By default the server may hold 9 GiB of requests, replies, compiled patterns and bit buffers.
resources:
  requests:
    cpu: 2
    memory: 4Gi
  limits:
    memory: 12Gi

probes:
  startup:
    periodSeconds: 2
    timeoutSeconds: 2
    failureThreshold: 150
  readiness:
    periodSeconds: 5
    timeoutSeconds: 3
    failureThreshold: 2
  liveness:
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 6

# One address, which balances connections. The Service NAME-headless lets clients balance calls.
service:
  type: ClusterIP
  port: 50051
  # Local sends each client to the replica on its own node, as sharedMemory.hostPath needs.
  internalTrafficPolicy: Cluster
  annotations: {}

# Admits only these NetworkPolicy peers. An empty list closes the port.
networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector: {}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus adapter, with the rule in deploy/helm/prometheus-adapter-values.yaml.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  # The mean time that a request waits for its first batch.
  targetQueueMilliseconds: 20
  # Queue time is near zero until a replica is full and then soars, so the steps are bounded.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 60
      policies:
        - type: Pods
          value: 2
          periodSeconds: 120
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - type: Pods
          value: 1
          periodSeconds: 300

# The first two need the Prometheus Operator; `labels` are those by which it selects them.
monitoring:
  serviceMonitor:
    enabled: false
    intervalSeconds: 15
    labels: {}
  # The rules and the dashboard cover every release, so turn them on in only one.
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

# These meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# If empty: a rolling update that needs no spare GPU, unless there is only one replica.
strategy: {}
# If empty: across nodes, where possible.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
serviceAccountName: ""
podLabels: {}
podAnnotations: {}

# The server on the CPU, Prometheus and Grafana. Run ./make-secrets first; see docs/deployment.md.
name: warpstring

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # Rotates its files.

services:
  server:
    <<: *service
    image: warpstring:local
    pull_policy: build
    build: ../..
    read_only: true
    # Variables rather than flags, so that the image's health check sees them too.
    environment:
      WARPSTRING_BACKEND: cpu
      WARPSTRING_TOKEN_FILE: /etc/warpstring/secrets/tokens
      WARPSTRING_PATTERNS_DIR: /etc/warpstring/patterns
      WARPSTRING_DRAIN_SECONDS: 25
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:${GRPC_PORT:-50051}:50051
    # Folders, because a mount of one file goes stale when an editor replaces it.
    volumes:
      - type: bind
        source: ./secrets/server
        target: /etc/warpstring/secrets
        read_only: true
        bind:
          create_host_path: false
      - ./patterns:/etc/warpstring/patterns:ro

  # It has no login, so it has no published port: query it through Grafana.
  prometheus:
    <<: *service
    image: docker.io/prom/prometheus:v3.5.0
    read_only: true
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: docker.io/grafana/grafana:11.6.5
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/warpstring.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana-password]
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana:/var/lib/grafana
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboard.json:/var/lib/grafana/dashboards/warpstring.json:ro

secrets:
  grafana-password:
    file: ./secrets/grafana-password

volumes:
  prometheus:
  grafana:

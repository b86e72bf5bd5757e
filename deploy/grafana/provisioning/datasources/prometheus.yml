apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    editable: false
    jsonData:
      # No less than Prometheus's scrape interval: Grafana sizes the windows of rates by it.
      timeInterval: 15s

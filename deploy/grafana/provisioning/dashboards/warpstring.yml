apiVersion: 1
providers:
  - name: Warpstring
    type: file
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards

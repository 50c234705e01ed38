apiVersion: 1
providers:
  - name: tagreplay
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards

apiVersion: 1
providers:
  - name: Shutterline
    type: file
    options:
      path: /etc/dashboards

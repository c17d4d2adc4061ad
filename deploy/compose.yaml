# SHUTTERLINE_TOKEN=... GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up -d
services:
  server:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: cpu
    image: shutterline:cpu
    environment:
      SHUTTERLINE_TOKEN: ${SHUTTERLINE_TOKEN:?choose a token of 16 characters or more}
    ports:
      - "50051:50051"
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - "127.0.0.1:9090:9090"
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/shutterline.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - "127.0.0.1:3000:3000"
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  prometheus:
  grafana:

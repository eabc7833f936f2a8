global:
  scrape_interval: 15s

scrape_configs:
  - job_name: tensord
    authorization:
      credentials_file: /run/secrets/prometheus-token
    static_configs:
      - targets: ["tensord:8470"]

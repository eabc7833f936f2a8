# The daemon, and Prometheus to watch it. Run make-tokens.sh once, then: docker compose up -d
name: tensord

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  tensord:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    environment:
      TENSORD_TOKENS_FILE: /run/secrets/tokens
    secrets: [tokens]
    volumes: ["tensors:/data"]
    ports: ["127.0.0.1:8470:8470"]
    # The daemon takes 80% of this as its own limit.
    mem_limit: ${MEMORY:-4g}
    # It gives running work 25 seconds.
    stop_grace_period: 30s

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    secrets: [prometheus-token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]

secrets:
  tokens:
    file: secrets/tokens
  prometheus-token:
    file: secrets/prometheus-token

volumes:
  tensors:
  metrics:

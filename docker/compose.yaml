# The server, and a Prometheus that scrapes it. docs/operations.md says how to start them.
# Otherwise the project, and so its volume, would be named after this folder, as many others are.
name: rbm

services:
  rbm:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      RBM_HTTP_LISTEN: 0.0.0.0:8080
      RBM_READ_TOKEN: ${RBM_READ_TOKEN:?put a long random text for it in docker/.env}
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    mem_limit: 2g
    # Longer than the 20 seconds that the server gives its calls.
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
    secrets: [read_token]
    restart: unless-stopped

volumes:
  data:

secrets:
  read_token:
    environment: RBM_READ_TOKEN

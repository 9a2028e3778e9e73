scrape_configs:
  - job_name: rbm
    scrape_interval: 15s
    authorization:
      credentials_file: /run/secrets/read_token
    static_configs:
      - targets: [rbm:8080]

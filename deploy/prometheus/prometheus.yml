global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tagreplay
    authorization:
      credentials_file: /run/secrets/token
    dns_sd_configs:  # a service that is not running has no address, and is left out
      - names: [worker-1, worker-2, bridge]
        type: A
        port: 8000

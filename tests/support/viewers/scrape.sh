#!/usr/bin/env bash
# Serves a folder through node_exporter and Prometheus, on loopback ports that the kernel picks, and prints the first
# answer to a query that has results: scrape.sh FOLDER QUERY
set -euo pipefail
trap 'jobs -p | xargs -r kill; wait' EXIT

address_in() {
  until grep -oP -m 1 'Listening on.*address=\K127\.0\.0\.1:[1-9]\d*' "$1"; do sleep 0.05; done
}

touch exporter.log prometheus.log
prometheus-node-exporter --web.listen-address=127.0.0.1:0 --collector.disable-defaults --collector.textfile \
  --collector.textfile.directory="$1" 2>exporter.log &
cat >prometheus.yml <<CONFIG
scrape_configs:
  - { job_name: node, scrape_interval: 500ms, static_configs: [{ targets: ["$(address_in exporter.log)"] }] }
CONFIG
prometheus --web.listen-address=127.0.0.1:0 --config.file=prometheus.yml --storage.tsdb.path=data 2>prometheus.log &
url=http://$(address_in prometheus.log)/api/v1/query
until curl -s --noproxy '*' --get --data-urlencode "query=$2" "$url" | grep '"value"'; do sleep 0.2; done

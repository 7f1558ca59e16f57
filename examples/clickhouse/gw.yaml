# Browser events into ClickHouse, a few large inserts at a time. A page calls
#   navigator.sendBeacon("/events", JSON.stringify({name: "click"}))
# and the table is in schema.sql.
listeners:
  public:
    address: :8080

pools:
  clickhouse:
    endpoints: [127.0.0.1:8123]
    probe: {path: /ping}

routes:
  - name: events
    path: /events
    pool: clickhouse
    max_request_bytes: 64KiB
    rate_limit: {requests: 50} # a second, for each client
    signal:
      path: /?query=INSERT%20INTO%20events%20FORMAT%20JSONEachRow&date_time_input_format=best_effort&input_format_json_read_objects_as_strings=1
      headers:
        X-ClickHouse-User: default
        X-ClickHouse-Key: "${CLICKHOUSE_PASSWORD:-}"
      format: ndjson
      gzip: true
      envelope: {headers: [User-Agent, Referer]}
      # Every insert makes a part on disk, so wait for company.
      linger: 1s
      max_batch: 10000
      max_batch_bytes: 4MiB
      concurrency: 2
      # Ride out a restart or an overloaded server, then keep the rest for gw replay.
      retry_on: [429, 500, 502, 503, 504]
      max_retry_backoff: 5s
      ttl: 5m
      dead_letter: dropped.ndjson

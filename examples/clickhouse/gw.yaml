# Events into ClickHouse, a few large inserts at a time. The table is in schema.sql.
#   curl localhost:8080/events -d '{"id": 1, "time": 1767225600, "name": "click", "value": 2.5}'
# Events wait on disk while ClickHouse is away. A row that it cannot read is parked, and the others go in.
# It arrives by itself if you mend the table within a day. Otherwise it goes to
# gw.state/dead-letter/events.ndjson, with ClickHouse's words.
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
    signal:
      path: /?query=INSERT%20INTO%20events%20FORMAT%20JSONEachRow
      headers:
        X-ClickHouse-User: default
        X-ClickHouse-Key: "${CLICKHOUSE_PASSWORD:-}"
      format: ndjson
      gzip: true
      # Every insert makes a part on disk, so wait for company.
      linger: 1s
      max_batch: 10000
      max_batch_bytes: 4MiB
      concurrency: 2

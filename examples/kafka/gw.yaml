# Events into the Kafka topic "events", which must exist. Each user's events keep their order.
#   curl localhost:8080/events -d '{"messageId": "m1", "user": "ann", "name": "click"}'
#   kcat -C -b 127.0.0.1:9092 -t events -e -f '%k %h %s\n'
# Events wait on disk while Kafka is away.
listeners:
  public:
    address: :8080

sinks:
  log:
    kafka:
      brokers: [127.0.0.1:9092]
      topic: events

routes:
  - name: events
    path: /events
    sink: log
    signal:
      key: /user
      id: {field: /messageId}

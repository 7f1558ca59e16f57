# Events into a JetStream stream that takes the subject "events". One that comes twice is one message.
#   nats-server -js
#   nats stream add events --subjects events --defaults
#   curl localhost:8080/events -d '{"messageId": "m1", "user": "ann", "name": "click"}'
# Events wait on disk until the stream has them.
listeners:
  public:
    address: :8080

sinks:
  bus:
    nats:
      url: nats://127.0.0.1:4222
      subject: events

routes:
  - name: events
    path: /events
    sink: bus
    signal:
      key: /user
      id: {field: /messageId}

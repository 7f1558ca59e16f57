listeners:
  public:
    address: ":8080"
admin:
  address: ":9901" # the kubelet and Prometheus come from outside the pod
shutdown:
  delay: 10s # serve on until the Service has dropped this pod
  timeout: 20s
sinks:
  log:
    kafka:
      brokers: [kafka:9092]
      topic: events
routes:
  - name: events
    path: /events
    sink: log
    signal:
      # A client gets 200 only once the broker has its signals, so a lost replica loses none of those.
      ack: delivered
      ttl: 15s # within shutdown.timeout, so that a drain answers every client
      max_signal_bytes: 900KiB # below the topic's max.message.bytes, so that a larger one gets 413 at once

# gw beside a Wow service: commands come in on the public listener, and nodes
# hand their signals to the internal one. See docs/signals.md.
listeners:
  public:
    address: :8080
  internal:
    address: 127.0.0.1:8081 # only the network guards signals: keep this private

pools:
  orders:
    endpoints: [127.0.0.1:9001, 127.0.0.2:9001]
    transport: {connect: 1s}
  # The same nodes. They take signals on their internal port only.
  orders-internal:
    endpoints: [127.0.0.1:9090, 127.0.0.2:9090]
    transport: {connect: 1s}

routes:
  - name: commands
    listeners: [public]
    pool: orders

  # Nodes take signals from anyone, so the public side must not reach them.
  - name: private
    path: /wow/internal
    listeners: [public]
    respond: {status: 404}

  # Older nodes take signals here, on their public port.
  - name: private-wait
    path: /wow/command/wait
    listeners: [public]
    respond: {status: 404}

  - name: signals
    path: /wow/internal/signals
    listeners: [internal]
    pool: orders-internal
    signal:
      ack: queued
      ttl: 60s # as long as a caller of Wow may wait
      origins: [pool] # add CIDR:port for the nodes of other services
      service: orders # sent as Wow-Service
      # The limits of Wow's own sender.
      queue_capacity: 1024
      concurrency: 16
      max_batch: 64
      retry_on: [429, 503]
      max_attempts: 5
      retry_backoff: 50ms
      max_retry_backoff: 800ms
      idle_timeout: 1m

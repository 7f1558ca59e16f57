# A shop behind a cloud balancer, which sends port 80 to :8080 and port 443 to
# :8443, and checks /readyz on the admin port. Put shop.pem and shop.key beside
# this file; to try it, make a pair with
#   openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=shop.example.com -out shop.pem -keyout shop.key
listeners:
  http:
    address: :8080
    trusted_proxies: [10.0.0.0/24] # the balancer's subnet: its X-Forwarded-For names the client
  https:
    address: :8443
    trusted_proxies: [10.0.0.0/24]
    tls: {cert: shop.pem, key: shop.key}

admin:
  address: :9901 # it has no login, so keep it off the public network

shutdown:
  delay: 15s # serve on until the balancer has seen /readyz fail

pools:
  api:
    endpoints: [10.0.1.11:8000, 10.0.1.12:8000]
    required: true # without the API, this gateway is not ready
    probe: {path: /healthz}
    transport: {call: 10s}
  chat:
    endpoints: [10.0.2.11:8000, 10.0.2.12:8000]
    balance: hash # a shopper who reconnects finds the same node
    hash: {cookie: session}
  web:
    endpoints: [10.0.3.11:3000, 10.0.3.12:3000]
    probe: {path: /healthz}
  web-canary:
    endpoints: [10.0.3.21:3000]
    probe: {path: /healthz}

routes:
  - name: to-https
    listeners: [http]
    redirect: {scheme: https}

  - name: api
    listeners: [https]
    path: /api
    strip_prefix: true # the API sees /orders, not /api/orders
    max_request_bytes: 1MiB
    rate_limit: {requests: 20, burst: 100} # a second, for each client
    pool: api

  - name: chat # WebSockets need no setting
    listeners: [https]
    path: /chat
    pool: chat

  - name: web
    listeners: [https]
    split: # one shopper in twenty gets the canary, on every page
      - {pool: web, weight: 95}
      - {pool: web-canary, weight: 5}
    sticky: {cookie: session}
    response_headers:
      set: {Strict-Transport-Security: max-age=31536000}

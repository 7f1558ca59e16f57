# GitHub's webhooks, stored and then sent to a service of your own.
# In the webhook's settings, choose the content type application/json. Put its secret in github.secret.
# GitHub does not send a refused delivery again, so the route takes the largest that it sends, 25 MB.
listeners:
  public:
    address: :8080

pools:
  app:
    endpoints: [127.0.0.1:9001]

routes:
  - name: github
    path: /github
    pool: app
    max_request_bytes: 25MiB
    hmac: {scheme: github, secret_file: github.secret}
    signal:
      format: array
      # Only a header says what kind of event a payload is. The delivery's id tells a repeat.
      envelope: {headers: [X-GitHub-Event, X-GitHub-Delivery]}

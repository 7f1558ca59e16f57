# Events from Segment's and PostHog's SDKs, one by one into a service of your own.
#   new Analytics({writeKey: "any", host: "http://localhost:8080"})
#   new PostHog("any", {host: "http://localhost:8080"})
#   posthog.init("any", {api_host: "http://localhost:8080"})   in a browser
# All wrap their events in an object with the member "batch". The envelope keeps
# its other members, such as the key and a shared context. gw does not check the keys.
listeners:
  public:
    address: :8080

pools:
  collector:
    endpoints: [127.0.0.1:9001]

routes:
  - name: segment
    path: /v1/batch
    pool: collector
    signal:
      path: /segment
      format: ndjson
      unwrap: /batch
      envelope: {}
      reply: {body: '{"success":true}'}
  - name: posthog
    path: /i/v1/analytics/events # that of version 6 of the SDK
    pool: collector
    signal:
      path: /posthog
      format: ndjson
      unwrap: /batch
      envelope: {}
      reply: {body: '{"results":{}}'} # it names no event that must be sent again
  - name: posthog-js
    path: /e
    pool: collector
    cors: {origins: ["*"]}
    signal:
      path: /posthog
      format: ndjson
      unwrap: /batch
      envelope: {headers: [User-Agent]}
      reply: {body: '{"status":"Ok"}'}

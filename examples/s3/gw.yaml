# Events into the bucket "lake", as one gzipped file of JSON lines a minute. For AWS, leave out endpoint.
#   export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=secret
#   weed server -s3 -ip 127.0.0.1 -volume.port 8340
#   echo 's3.bucket.create -name lake' | weed shell
#   curl localhost:8080/events -d '{"messageId": "m1", "user": "ann", "name": "click"}'
# Events wait on disk for their minute. Stop gw, and it sends them at once.
listeners:
  public:
    address: :8080

sinks:
  lake:
    s3:
      bucket: lake
      prefix: raw/{date}/
      region: us-east-1
      endpoint: http://127.0.0.1:8333

routes:
  - name: events
    path: /events
    sink: lake
    signal:
      key: /user
      id: {field: /messageId}
      envelope: {id: true}

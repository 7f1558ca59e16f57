# After a change: systemctl reload gw
listeners:
  public:
    address: 127.0.0.1:8080 # ":80" serves every interface
pools:
  app:
    endpoints: [127.0.0.1:9001]
routes:
  - name: app
    path: /
    pool: app

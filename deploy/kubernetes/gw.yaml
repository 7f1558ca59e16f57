listeners:
  public:
    address: ":8080"
admin:
  address: ":9901" # the kubelet and Prometheus come from outside the pod
shutdown:
  delay: 10s # serve on until the Service has dropped this pod
  timeout: 20s
pools:
  app:
    # A headless Service: gw balances over its pods and follows them.
    endpoints: [app:8080]
    probe: {path: /healthz}
routes:
  - name: app
    path: /
    pool: app

# gw between Flink and the functions that module.yaml declares.
# Flink itself gets flink/module.yaml, which points here.
listeners:
  flink:
    address: 127.0.0.1:8080
routes:
  - name: functions
    path: /statefun
    statefun:
      module: module.yaml
      probe: {type: tcp}
      attempt_timeout: 10s # a stalled instance leaves time to try another

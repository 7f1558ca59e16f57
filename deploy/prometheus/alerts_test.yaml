# Each case has a series that must fire and one that must not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="gw",instance="a"}', values: 0x20}
      - {series: 'up{job="gw",instance="b"}', values: 1x20}
      - {series: 'up{job="other",instance="c"}', values: 0x20}
    alert_rule_test:
      - alertname: GwUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: gw, instance: a}
            exp_annotations: {summary: "Prometheus cannot scrape a."}

  - interval: 1m
    input_series:
      - {series: 'gw_ready{instance="a"}', values: 0x20}
      - {series: 'gw_ready{instance="b"}', values: 1x13 0x6}
    alert_rule_test:
      - alertname: GwNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a is not ready; /readyz says why."}

  - interval: 1m
    input_series:
      - {series: 'gw_component_health{instance="a",kind="pool",name="app"}', values: 2x20}
      - {series: 'gw_component_health{instance="a",kind="pool",name="web"}', values: 1x20}
    alert_rule_test:
      - alertname: GwPoolDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: pool, name: app}
            exp_annotations: {summary: "Pool app has no working endpoint on a."}

  - interval: 1m
    input_series:
      - {series: 'gw_component_health{instance="a",kind="signals",name="events"}', values: 1x20}
      - {series: 'gw_component_health{instance="a",kind="pool",name="web"}', values: 0x10 1x9}
    alert_rule_test:
      - alertname: GwDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: signals, name: events}
            exp_annotations: {summary: "signals events is DEGRADED on a; /health says why."}

  - interval: 1m
    input_series:
      - {series: 'gw_requests_total{route="orders",code="200"}', values: 0+94x20}
      - {series: 'gw_requests_total{route="orders",code="502"}', values: 0+6x20}
      - {series: 'gw_request_errors_total{route="orders"}', values: 0+6x20}
      - {series: 'gw_request_errors_total{route="web"}', values: 0+4x20}
      - {series: 'gw_requests_total{route="rpc",code="200"}', values: 0+100x20}
      - {series: 'gw_request_errors_total{route="rpc"}', values: 0+50x20}
      - {series: 'gw_requests_total{route="web",code="404"}', values: 0+96x20}
      - {series: 'gw_requests_total{route="web",code="502"}', values: 0+4x20}
    alert_rule_test:
      - alertname: GwRouteErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, route: orders}
            exp_annotations: {summary: "Route orders fails more than 5% of its requests."}
          - exp_labels: {severity: critical, route: rpc}
            exp_annotations: {summary: "Route rpc fails more than 5% of its requests."}

  - interval: 1m
    input_series:
      - {series: 'gw_signals_dropped_total{route="events",reason="expired"}', values: 0x13 1x6}
      - {series: 'gw_signals_dropped_total{route="events",reason="failed"}', values: 7x20}
      - {series: 'gw_signals_dropped_total{route="new",reason="refused"}', values: _x13 20x6}
      - {series: 'gw_signals_dropped_total{route="new",reason="failed"}', values: _x13 0x6}
    alert_rule_test:
      - alertname: GwSignalsDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, route: events, reason: expired}
            exp_annotations: {summary: "Route events drops accepted signals: expired."}
          - exp_labels: {severity: critical, route: new, reason: refused}
            exp_annotations: {summary: "Route new drops accepted signals: refused."}

  - interval: 1m
    input_series:
      - {series: 'gw_signals_rejected_total{route="events",reason="queue_full"}', values: 0+5x20}
      - {series: 'gw_signals_rejected_total{route="web",reason="malformed"}', values: 0+5x20}
    alert_rule_test:
      - alertname: GwSignalQueueFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, route: events}
            exp_annotations: {summary: "Route events has no room for signals."}

  - interval: 1m
    input_series:
      - {series: 'gw_signals_dead_letter_errors_total{instance="a",route="events"}', values: 0x13 1x6}
      - {series: 'gw_signals_dead_letter_errors_total{instance="b",route="events"}', values: 3x20}
    alert_rule_test:
      - alertname: GwDeadLettersLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, route: events}
            exp_annotations: {summary: "a cannot write the dead letters of route events."}

  - interval: 1m
    input_series:
      - {series: 'gw_config_last_reload_failed{instance="a"}', values: 1x20}
      - {series: 'gw_config_last_reload_failed{instance="b"}', values: 1x10 0x9}
    alert_rule_test:
      - alertname: GwReloadFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a refused its config file, and would not start with it."}

  - interval: 1m
    input_series:
      - {series: 'gw_connections_refused_total{instance="a"}', values: 0+5x20}
      - {series: 'gw_connections_refused_total{instance="b"}', values: 5x20}
    alert_rule_test:
      - alertname: GwConnectionsRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a is at limits.max_connections."}

  - interval: 1m
    input_series:
      - {series: 'process_open_fds{instance="a"}', values: 90x20}
      - {series: 'process_max_fds{instance="a"}', values: 100x20}
      - {series: 'gw_build_info{instance="a"}', values: 1x20}
      - {series: 'process_open_fds{instance="other"}', values: 90x20}
      - {series: 'process_max_fds{instance="other"}', values: 100x20}
    alert_rule_test:
      - alertname: GwDescriptorsLow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a uses more than 80% of its file descriptors."}

  - interval: 1m
    input_series:
      - {series: 'gw_log_lines_dropped_total{instance="a"}', values: 0+5x20}
      - {series: 'gw_log_lines_dropped_total{instance="b"}', values: 5x20}
    alert_rule_test:
      - alertname: GwLogLinesDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The log reader of a does not keep up."}

  - interval: 1m
    input_series:
      - {series: 'gw_component_health{instance="a",kind="signals",name="events"}', values: 2x20}
      - {series: 'gw_component_health{instance="a",kind="signals",name="clicks"}', values: 1x20}
    alert_rule_test:
      - alertname: GwSignalsUndelivered
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: signals, name: events}
            exp_annotations: {summary: "Route events delivers no signals on a; /health has the sink's status."}

  - interval: 1m
    input_series:
      - {series: 'gw_upgrades_failed_total{instance="a"}', values: 1x20}
      - {series: 'gw_upgrades_failed_total{instance="b"}', values: 1x10 0x9}
    alert_rule_test:
      - alertname: GwUpgradeFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a could not change to a new binary, and runs the old one."}

  - interval: 1m
    input_series:
      - {series: 'gw_upgrade_drain_failed{instance="a"}', values: 0x10 1x9}
      - {series: 'gw_upgrade_drain_failed{instance="b"}', values: 1x20}
    alert_rule_test:
      - alertname: GwUpgradeDrainFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The upgrade of a cut off connections or dropped signals."}

  - interval: 1m
    input_series:
      - {series: 'gw_signals_oldest_seconds{instance="a",route="events"}', values: 0+60x20}
      - {series: 'gw_signals_oldest_seconds{instance="a",route="clicks"}', values: 30x20}
    alert_rule_test:
      - alertname: GwSignalsLate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: events}
            exp_annotations: {summary: "A signal of route events has waited over 10 minutes on a."}

  - interval: 1m
    input_series:
      - {series: 'gw_endpoint_attempts_total{job="gw",pool="full",endpoint="a"}', values: 0+1000x30}
      - {series: 'gw_endpoint_shed_total{job="gw",pool="full",endpoint="a"}', values: 0+500x30}
      - {series: 'gw_endpoint_hedges_total{job="gw",pool="full",endpoint="a"}', values: 0+20x30}
      - {series: 'gw_endpoint_attempts_total{job="gw",pool="slow",endpoint="b"}', values: 0+1000x30}
      - {series: 'gw_endpoint_shed_total{job="gw",pool="slow",endpoint="b"}', values: 0+1x30}
      - {series: 'gw_endpoint_hedges_total{job="gw",pool="slow",endpoint="b"}', values: 0+150x30}
    alert_rule_test:
      - alertname: GwPoolOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: gw, pool: full}
            exp_annotations: {summary: "Pool full is overloaded, and gw sheds more than 1% of its attempts."}
      - alertname: GwPoolHedges
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: gw, pool: slow}
            exp_annotations: {summary: "More than 10% of the attempts of pool slow are hedged; it is slow, or retry.hedge is too short."}

  - interval: 1m
    input_series:
      - {series: 'gw_certificate_expiry_timestamp_seconds{instance="a",listener="public",name="soon.test"}', values: 259200x20}
      - {series: 'gw_certificate_expiry_timestamp_seconds{instance="a",listener="public",name="later.test"}', values: 5184000x20}
      - {series: 'gw_component_health{instance="a",kind="certificates",name="public"}', values: 1x20}
      - {series: 'gw_certificate_expiry_timestamp_seconds{instance="a",listener="other",name="short.test"}', values: 259200x20}
      - {series: 'gw_component_health{instance="a",kind="certificates",name="other"}', values: 0x20}
    alert_rule_test:
      - alertname: GwCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, listener: public, name: soon.test}
            exp_annotations: {summary: "The certificate for soon.test on a has under 7 days left."}

  - interval: 1m
    input_series:
      - {series: 'gw_signals_parked{instance="a",route="events"}', values: 30x20}
      - {series: 'gw_signals_parked{instance="b",route="events"}', values: 0x12 30x7}
    alert_rule_test:
      - alertname: GwSignalsParked
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: events}
            exp_annotations: {summary: "Route events has 30 parked signals on a; /health has the sink's status."}

  - interval: 1m
    input_series:
      - {series: 'gw_signals_spool_bytes{instance="a",route="events"}', values: 91x20}
      - {series: 'gw_signals_spool_max_bytes{instance="a",route="events"}', values: 100x20}
      - {series: 'gw_signals_spool_bytes{instance="b",route="events"}', values: 79x20}
      - {series: 'gw_signals_spool_max_bytes{instance="b",route="events"}', values: 100x20}
      - {series: 'gw_signals_spool_bytes{instance="c",route="events"}', values: 5x20}
      - {series: 'gw_signals_spool_max_bytes{instance="c",route="events"}', values: 0x20}
    alert_rule_test:
      - alertname: GwSpoolFilling
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, route: events}
            exp_annotations: {summary: "The spool of route events is 91% full on a."}

  - interval: 1m
    input_series:
      - {series: 'gw_ingress_routes_closed{job="gw",instance="a",namespace="shop",reason="snippet"}', values: 2x20}
      - {series: 'gw_ingress_routes_closed{job="gw",instance="b",namespace="shop",reason="snippet"}', values: 2x20}
      - {series: 'gw_ingress_routes_closed{job="gw",instance="a",namespace="blog",reason="service"}', values: _x13 1x6}
    alert_rule_test:
      - alertname: GwIngressRouteClosed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: gw, namespace: shop, reason: snippet}
            exp_annotations: {summary: "Namespace shop has closed routes (snippet); its Events say why."}

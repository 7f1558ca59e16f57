# GwUnreachable expects the scrape job to be named gw.
groups:
  - name: gw
    rules:
      - alert: GwUnreachable
        expr: up{job="gw"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."

      - alert: GwNotReady
        expr: gw_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready; /readyz says why."

      - alert: GwPoolDown
        expr: gw_component_health{kind="pool"} == 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.name }} has no working endpoint on {{ $labels.instance }}."

      - alert: GwDegraded
        expr: gw_component_health == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is DEGRADED on {{ $labels.instance }}; /health says why."

      - alert: GwRouteErrors
        expr: |
          sum by (job, route) (rate(gw_request_errors_total[5m]))
            / sum by (job, route) (rate(gw_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} fails more than 5% of its requests."

      - alert: GwPoolOverloaded
        expr: |
          sum by (job, pool) (rate(gw_endpoint_shed_total[5m]))
            / sum by (job, pool) (rate(gw_endpoint_attempts_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} is overloaded, and gw sheds more than 1% of its attempts."

      - alert: GwPoolHedges
        expr: |
          sum by (job, pool) (rate(gw_endpoint_hedges_total[5m]))
            / sum by (job, pool) (rate(gw_endpoint_attempts_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 10% of the attempts of pool {{ $labels.pool }} are hedged; it is slow, or retry.hedge is too short."

      - alert: GwSignalsUndelivered
        expr: gw_component_health{kind="signals"} == 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.name }} delivers no signals on {{ $labels.instance }}; /health has the sink's status."

      # The first half finds drops that came before a route's first scrape.
      - alert: GwSignalsDropped
        expr: |
          sum by (job, route, reason) (
            (gw_signals_dropped_total unless gw_signals_dropped_total offset 5m)
              or increase(gw_signals_dropped_total[5m])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} drops accepted signals: {{ $labels.reason }}."

      - alert: GwSignalsLate
        expr: gw_signals_oldest_seconds > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A signal of route {{ $labels.route }} has waited over 10 minutes on {{ $labels.instance }}."

      - alert: GwSignalsParked
        expr: gw_signals_parked > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} has {{ $value }} parked signals on {{ $labels.instance }}; /health has the sink's status."

      - alert: GwSpoolFilling
        expr: gw_signals_spool_bytes / (gw_signals_spool_max_bytes > 0) >= 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The spool of route {{ $labels.route }} is {{ $value | humanizePercentage }} full on {{ $labels.instance }}."

      - alert: GwSignalQueueFull
        expr: sum by (job, route) (rate(gw_signals_rejected_total{reason=~"queue_full|too_slow|too_many_origins"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} has no room for signals."

      - alert: GwDeadLettersLost
        expr: increase(gw_signals_dead_letter_errors_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write the dead letters of route {{ $labels.route }}."

      - alert: GwReloadFailed
        expr: gw_config_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and would not start with it."

      # A process that takes over starts at 0.
      - alert: GwUpgradeFailed
        expr: gw_upgrades_failed_total > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not change to a new binary, and runs the old one."

      - alert: GwUpgradeDrainFailed
        expr: gw_upgrade_drain_failed == 1 unless gw_upgrade_drain_failed offset 15m == 1
        labels: {severity: warning}
        annotations:
          summary: "The upgrade of {{ $labels.instance }} cut off connections or dropped signals."

      # The component knows each certificate's lifetime, so a healthy one that lasts six days does not fire.
      - alert: GwCertificateExpiring
        expr: |
          gw_certificate_expiry_timestamp_seconds - time() < 7 * 86400
            and on (job, instance, listener) label_replace(gw_component_health{kind="certificates"} > 0, "listener", "$1", "name", "(.*)")
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The certificate for {{ $labels.name }} on {{ $labels.instance }} has under 7 days left."

      - alert: GwConnectionsRefused
        expr: rate(gw_connections_refused_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at limits.max_connections."

      - alert: GwDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) gw_build_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses more than 80% of its file descriptors."

      - alert: GwLogLinesDropped
        expr: rate(gw_log_lines_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The log reader of {{ $labels.instance }} does not keep up."

      - alert: GwIngressRouteClosed
        expr: max by (job, namespace, reason) (gw_ingress_routes_closed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Namespace {{ $labels.namespace }} has closed routes ({{ $labels.reason }}); its Events say why."

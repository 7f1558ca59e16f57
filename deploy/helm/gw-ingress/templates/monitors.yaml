{{- if and .Values.monitors.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "gw-ingress.name" . | nindent 2 }}
  labels: {{ toJson .Values.monitors.labels }}
spec:
  selector:
    matchLabels: {{ include "gw-ingress.selector" . }}
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: admin
      # Otherwise the Operator's labels replace gw's own `endpoint` and `namespace`.
      honorLabels: true
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gw-ingress.name" . | nindent 2 }}
  labels: {{ toJson .Values.monitors.labels }}
spec:
  {{- .Files.Get "alerts.yaml" | replace "job=\"gw\"" (printf "job=%q" .Release.Name) | fromYaml | toYaml | nindent 2 }}
{{- end }}

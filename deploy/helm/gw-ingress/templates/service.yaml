# The admin port is left out on purpose: it asks for no credentials.
apiVersion: v1
kind: Service
metadata:
  {{- include "gw-ingress.name" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  # Local keeps the client's address, which source ranges and rate limits go by.
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  {{- end }}
  {{- with .Values.service.loadBalancerIP }}
  loadBalancerIP: {{ quote . }}
  {{- end }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{ include "gw-ingress.selector" . }}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: https, port: 443, targetPort: https}
    {{- if include "gw-ingress.http3" . }}
    - {name: http3, port: 443, targetPort: http3, protocol: UDP}
    {{- end }}
    {{- range .Values.service.extraPorts }}
    - {{ toJson . }}
    {{- end }}

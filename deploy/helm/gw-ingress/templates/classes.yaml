{{- if .Values.ingressClass.create }}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .Values.ingressClass.name }}
  {{- if .Values.ingressClass.default }}
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
  {{- end }}
spec:
  controller: github.com/gw/gw
{{- end }}
{{- if and .Values.gatewayClass.create (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1") }}
---
# In a cluster without the Gateway API, kubectl refuses this object and applies all the others.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: {{ .Values.gatewayClass.name }}}
spec:
  controllerName: github.com/gw/gw
{{- end }}

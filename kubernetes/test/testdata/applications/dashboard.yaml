# The Kubernetes Dashboard with its chart's default annotations: at /, and below another path.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: dashboard
  name: root
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
spec:
  ingressClassName: nginx
  tls: [{hosts: [dashboard.test], secretName: root-tls}]
  rules:
    - host: dashboard.test
      http:
        paths:
          - {path: "/", pathType: ImplementationSpecific, backend: {service: {name: kong-proxy, port: {number: 443}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: dashboard
  name: below
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
spec:
  ingressClassName: nginx
  tls: [{hosts: [tools.test], secretName: below-tls}]
  rules:
    - host: tools.test
      http:
        paths:
          - {path: "/dashboard(/|$)(.*)", pathType: ImplementationSpecific, backend: {service: {name: kong-proxy, port: {number: 443}}}}

# Keycloak with large headers, sticky sessions, hidden metrics, and its console kept to the office.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: keycloak
  name: keycloak
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffer-size: "128k"
    nginx.ingress.kubernetes.io/affinity: "cookie"
    nginx.ingress.kubernetes.io/session-cookie-name: "route"
    nginx.ingress.kubernetes.io/session-cookie-expires: "172800"
    nginx.ingress.kubernetes.io/session-cookie-max-age: "172800"
    nginx.ingress.kubernetes.io/server-snippet: |
      location ~* /auth/realms/[^/]+/metrics { return 403; }
spec:
  ingressClassName: nginx
  tls: [{hosts: [keycloak.test], secretName: keycloak-tls}]
  rules:
    - host: keycloak.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: keycloak, port: {name: http}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: keycloak
  name: console
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: "192.0.2.0/24"
spec:
  ingressClassName: nginx
  rules:
    - host: keycloak.test
      http:
        paths:
          - {path: "/auth/admin/", pathType: Prefix, backend: {service: {name: keycloak, port: {name: http}}}}

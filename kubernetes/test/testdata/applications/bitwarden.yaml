# Bitwarden: some services get their prefix stripped, and others keep it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: bitwarden
  name: bitwarden
  annotations:
    nginx.ingress.kubernetes.io/force-ssl-redirect: "true"
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/rewrite-target: "/$1"
    nginx.ingress.kubernetes.io/proxy-body-size: "500m"
spec:
  ingressClassName: nginx
  tls: [{hosts: [vault.test], secretName: bitwarden-tls}]
  rules:
    - host: vault.test
      http:
        paths:
          - {path: "/(.*)", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 5000}}}}
          - {path: "/attachments/(.*)", pathType: ImplementationSpecific, backend: {service: {name: attachments, port: {number: 5000}}}}
          - {path: "/api/(.*)", pathType: ImplementationSpecific, backend: {service: {name: api, port: {number: 5000}}}}
          - {path: "/icons/(.*)", pathType: ImplementationSpecific, backend: {service: {name: icons, port: {number: 5000}}}}
          - {path: "/notifications/(.*)", pathType: ImplementationSpecific, backend: {service: {name: notifications, port: {number: 5000}}}}
          - {path: "/events/(.*)", pathType: ImplementationSpecific, backend: {service: {name: events, port: {number: 5000}}}}
          - {path: "/(sso/.*)", pathType: ImplementationSpecific, backend: {service: {name: sso, port: {number: 5000}}}}
          - {path: "/(identity/.*)", pathType: ImplementationSpecific, backend: {service: {name: identity, port: {number: 5000}}}}
          - {path: "/(admin/?.*)", pathType: ImplementationSpecific, backend: {service: {name: admin, port: {number: 5000}}}}

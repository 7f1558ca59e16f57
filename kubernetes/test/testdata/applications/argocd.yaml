# Argo CD's two ways: one host that is passed through, or a host each for HTTP and gRPC.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: argocd
  name: passed
  annotations:
    nginx.ingress.kubernetes.io/force-ssl-redirect: "true"
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
spec:
  ingressClassName: nginx
  tls: [{hosts: [argocd.test], secretName: passed-tls}]
  rules:
    - host: argocd.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: argocd-server, port: {name: https}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: argocd
  name: web
  annotations:
    nginx.ingress.kubernetes.io/force-ssl-redirect: "true"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTP"
spec:
  ingressClassName: nginx
  tls: [{hosts: [web.argocd.test], secretName: web-tls}]
  rules:
    - host: web.argocd.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: argocd-insecure, port: {name: http}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: argocd
  name: grpc
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "GRPC"
spec:
  ingressClassName: nginx
  tls: [{hosts: [grpc.argocd.test], secretName: grpc-tls}]
  rules:
    - host: grpc.argocd.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: argocd-insecure, port: {name: https}}}}

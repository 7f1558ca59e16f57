# An application with the usual two annotations, and oauth2-proxy on its host.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: app
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "https://$host/oauth2/auth"
    nginx.ingress.kubernetes.io/auth-signin: "https://$host/oauth2/start?rd=$escaped_request_uri"
spec:
  ingressClassName: nginx
  tls: [{hosts: [shop.test], secretName: app-tls}]
  rules:
    - host: shop.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: oauth2-proxy
spec:
  ingressClassName: nginx
  tls: [{hosts: [shop.test], secretName: oauth2-proxy-tls}]
  rules:
    - host: shop.test
      http:
        paths:
          - {path: "/oauth2", pathType: Prefix, backend: {service: {name: oauth2-proxy, port: {number: 4180}}}}

# authentik, and an application of another namespace behind its outpost. The outpost has a path on the application's host.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: apps
  name: wiki
  annotations:
    gw.ingress.kubernetes.io/share-host: "authentik"
    nginx.ingress.kubernetes.io/auth-url: "http://outpost.authentik.svc.cluster.local:9000/outpost.goauthentik.io/auth/nginx"
    nginx.ingress.kubernetes.io/auth-signin: "https://wiki.test/outpost.goauthentik.io/start?rd=$scheme://$http_host$escaped_request_uri"
    nginx.ingress.kubernetes.io/auth-response-headers: "Set-Cookie,X-authentik-username,X-authentik-groups,X-authentik-email,X-authentik-name,X-authentik-uid"
    nginx.ingress.kubernetes.io/auth-snippet: |
      proxy_set_header X-Forwarded-Host $http_host;
spec:
  ingressClassName: nginx
  tls: [{hosts: [wiki.test], secretName: wiki-tls}]
  rules:
    - host: wiki.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: wiki, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: authentik
  name: outpost
  annotations:
    nginx.ingress.kubernetes.io/affinity: "cookie"
    nginx.ingress.kubernetes.io/proxy-buffers-number: "4"
    nginx.ingress.kubernetes.io/proxy-buffer-size: "16k"
spec:
  ingressClassName: nginx
  rules:
    - host: wiki.test
      http:
        paths:
          - {path: "/outpost.goauthentik.io", pathType: Prefix, backend: {service: {name: outpost, port: {number: 9000}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: authentik
  name: server
spec:
  ingressClassName: nginx
  tls: [{hosts: [authentik.test], secretName: server-tls}]
  rules:
    - host: authentik.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: authentik-server, port: {number: 80}}}}

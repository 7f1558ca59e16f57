# GitLab's web service, registry and agent server.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: gitlab
  name: webservice
  annotations:
    kubernetes.io/ingress.provider: "nginx"
    nginx.ingress.kubernetes.io/service-upstream: "true"
    nginx.ingress.kubernetes.io/proxy-body-size: "512m"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "15"
spec:
  ingressClassName: nginx
  tls: [{hosts: [gitlab.test], secretName: webservice-tls}]
  rules:
    - host: gitlab.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: webservice, port: {number: 8181}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: gitlab
  name: registry
  annotations:
    kubernetes.io/ingress.provider: "nginx"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "900"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
spec:
  ingressClassName: nginx
  tls: [{hosts: [registry.gitlab.test], secretName: registry-tls}]
  rules:
    - host: registry.gitlab.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: registry, port: {number: 5000}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: gitlab
  name: kas
  annotations:
    kubernetes.io/ingress.provider: "nginx"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/custom-http-errors: ""
spec:
  ingressClassName: nginx
  tls: [{hosts: [kas.gitlab.test], secretName: kas-tls}]
  rules:
    - host: kas.gitlab.test
      http:
        paths:
          - {path: "/k8s-proxy/", pathType: Prefix, backend: {service: {name: kas, port: {number: 8154}}}}
          - {path: "/", pathType: Prefix, backend: {service: {name: kas, port: {number: 8150}}}}

# Harbor: the registry's paths go to core, and the rest to the portal.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: harbor
  name: harbor
  annotations:
    ingress.kubernetes.io/ssl-redirect: "true"
    ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
spec:
  ingressClassName: nginx
  tls: [{hosts: [harbor.test], secretName: harbor-tls}]
  rules:
    - host: harbor.test
      http:
        paths:
          - {path: "/api/", pathType: Prefix, backend: {service: {name: harbor-core, port: {number: 80}}}}
          - {path: "/service/", pathType: Prefix, backend: {service: {name: harbor-core, port: {number: 80}}}}
          - {path: "/v2/", pathType: Prefix, backend: {service: {name: harbor-core, port: {number: 80}}}}
          - {path: "/c/", pathType: Prefix, backend: {service: {name: harbor-core, port: {number: 80}}}}
          - {path: "/", pathType: Prefix, backend: {service: {name: harbor-portal, port: {number: 80}}}}

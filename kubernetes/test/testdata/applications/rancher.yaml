# Rancher, whose one rule has no path.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: rancher
  name: rancher
  annotations:
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "30"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "1800"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "1800"
spec:
  ingressClassName: nginx
  tls: [{hosts: [rancher.test], secretName: rancher-tls}]
  rules:
    - host: rancher.test
      http:
        paths:
          - {pathType: ImplementationSpecific, backend: {service: {name: rancher, port: {number: 80}}}}

# Jira Data Center, which needs each session on one node. It names its class by the old annotation.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: jira
  name: jira
  annotations:
    kubernetes.io/ingress.class: "nginx"
    nginx.ingress.kubernetes.io/affinity: "cookie"
    nginx.ingress.kubernetes.io/affinity-mode: "persistent"
    nginx.ingress.kubernetes.io/proxy-body-size: "250m"
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "60"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "60"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "60"
spec:
  tls: [{hosts: [jira.test], secretName: jira-tls}]
  rules:
    - host: jira.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: jira, port: {number: 80}}}}

# Nextcloud with the statements that its chart recommends for service discovery.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: nextcloud
  name: nextcloud
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "4G"
    nginx.ingress.kubernetes.io/affinity: "cookie"
    nginx.ingress.kubernetes.io/enable-cors: "true"
    nginx.ingress.kubernetes.io/cors-allow-headers: "X-Forwarded-For"
    nginx.ingress.kubernetes.io/server-snippet: |
      server_tokens off;
      proxy_hide_header X-Powered-By;
      rewrite ^/.well-known/webfinger /index.php/.well-known/webfinger last;
      rewrite ^/.well-known/nodeinfo /index.php/.well-known/nodeinfo last;
      rewrite ^/.well-known/host-meta /public.php?service=host-meta last;
      rewrite ^/.well-known/host-meta.json /public.php?service=host-meta-json;
      location = /.well-known/carddav { return 301 $scheme://$host/remote.php/dav; }
      location = /.well-known/caldav { return 301 $scheme://$host/remote.php/dav; }
      location = /robots.txt { allow all; log_not_found off; access_log off; }
      location ~ ^/(?:build|tests|config|lib|3rdparty|templates|data)/ { deny all; }
      location ~ ^/(?:autotest|occ|issue|indie|db_|console) { deny all; }
spec:
  ingressClassName: nginx
  tls: [{hosts: [cloud.test], secretName: nextcloud-tls}]
  rules:
    - host: cloud.test
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: nextcloud, port: {number: 8080}}}}

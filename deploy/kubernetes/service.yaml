# The admin port is left out on purpose: it asks for no credentials.
apiVersion: v1
kind: Service
metadata:
  name: gw
spec:
  selector: {app.kubernetes.io/name: gw}
  ports:
    - {name: http, port: 80, targetPort: public}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gw
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gw}

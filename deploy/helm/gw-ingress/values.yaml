# Every object is named after the release. docs/helm.md explains these.

# The image that you built from deploy/Dockerfile.
image:
  repository: gw
  tag: dev
  pullPolicy: IfNotPresent
  pullSecrets: []

# gw's own keys, as defaults for all: the file of --config. A change replaces the pods.
config: {}
# Further flags, such as --ingress-class=nginx.
args: []
# Watch only these and the release's own. gw-ingress then has no right to another's Secrets.
namespaces: []

ingressClass:
  create: true
  name: gw
  default: false
# It is made only in a cluster that has Gateway API.
gatewayClass:
  create: true
  name: gw

service:
  type: LoadBalancer
  annotations: {}
  # Local keeps the client's address, which source ranges and rate limits go by.
  externalTrafficPolicy: Local
  # A fixed address, where the cloud takes it from this field.
  loadBalancerIP: ""
  loadBalancerSourceRanges: []
  # For a Gateway's ports other than 80 and 443, such as {name: postgres, port: 5432}.
  extraPorts: []

# Without the autoscaler, there are this many.
replicas: 2
autoscaler:
  enabled: true
  minReplicas: 2
  maxReplicas: 12
  cpuPercent: 70
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# A PodMonitor and a PrometheusRule, made only in a cluster that has Prometheus Operator.
monitors:
  enabled: true
  # Those that the selectors of your Prometheus ask for.
  labels: {}

# A stopping pod serves for the delay, and then drains for up to the timeout.
shutdown:
  delaySeconds: 10
  timeoutSeconds: 20

resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 1Gi}
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# For kubectl apply. Helm needs the namespace before it installs, so give it --create-namespace instead.
createNamespace: false

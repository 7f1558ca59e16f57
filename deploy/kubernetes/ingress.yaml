# gw as the cluster's ingress controller. docs/kubernetes.md explains it.
# Set the image below to the one that you built from deploy/Dockerfile.
# Generated from the chart by: deploy/helm/render.sh >deploy/kubernetes/ingress.yaml
---
apiVersion: v1
kind: Namespace
metadata:
  name: gw-ingress
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gw-ingress
  namespace: gw-ingress
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gw-ingress}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gw-ingress
  namespace: gw-ingress
---
# For the objects that have a namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gw-ingress}
rules:
  - {apiGroups: [""], resources: [services, secrets, configmaps], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, httproutes, grpcroutes, tlsroutes, tcproutes, referencegrants, backendtlspolicies]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways/status, httproutes/status, grpcroutes/status, tlsroutes/status, tcproutes/status, backendtlspolicies/status]
    verbs: [patch]
---
# For those that have none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gw-ingress-classes}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gw-ingress}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gw-ingress}
subjects: [{kind: ServiceAccount, name: gw-ingress, namespace: gw-ingress}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gw-ingress-classes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gw-ingress-classes}
subjects: [{kind: ServiceAccount, name: gw-ingress, namespace: gw-ingress}]
---
# The Lease names the replica that writes statuses. The ConfigMap records which namespace owns each host.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gw-ingress
  namespace: gw-ingress
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gw-ingress
  namespace: gw-ingress
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gw-ingress}
subjects: [{kind: ServiceAccount, name: gw-ingress, namespace: gw-ingress}]
---
# The admin port is left out on purpose: it asks for no credentials.
apiVersion: v1
kind: Service
metadata:
  name: gw-ingress
  namespace: gw-ingress
spec:
  type: LoadBalancer
  # Local keeps the client's address, which source ranges and rate limits go by.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: gw-ingress}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gw-ingress
  namespace: gw-ingress
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gw-ingress}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gw-ingress
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9901"
    spec:
      serviceAccountName: gw-ingress
      # Keep this above --shutdown-delay plus --shutdown-timeout.
      terminationGracePeriodSeconds: 40
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gw-ingress}
      containers:
        - name: gw-ingress
          image: gw:dev
          imagePullPolicy: IfNotPresent
          command: [/usr/bin/gw-ingress]
          args:
            - --publish-service=gw-ingress/gw-ingress
            - --shutdown-delay=10s
            - --shutdown-timeout=20s
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 9901}
          # No port opens before the first full config serves.
          startupProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 10
            timeoutSeconds: 3
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gw-ingress
  namespace: gw-ingress
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gw-ingress}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  # A pod that goes ends its WebSockets, so only one goes at a time.
  behavior:
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: gw
spec:
  controller: github.com/gw/gw
---
# In a cluster without the Gateway API, kubectl refuses this object and applies all the others.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: gw}
spec:
  controllerName: github.com/gw/gw

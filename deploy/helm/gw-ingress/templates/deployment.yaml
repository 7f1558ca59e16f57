apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gw-ingress.name" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaler.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ include "gw-ingress.selector" . }}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Release.Name }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9901"
        {{- with .Values.config }}
        checksum/config: {{ toYaml . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      # Keep this above --shutdown-delay plus --shutdown-timeout.
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 10 }}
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
            matchLabels: {{ include "gw-ingress.selector" . }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: gw-ingress
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/bin/gw-ingress]
          args:
            {{- if not (regexMatch "--publish-(service|address)" (join " " .Values.args)) }}
            - --publish-service={{ .Release.Namespace }}/{{ .Release.Name }}
            {{- end }}
            - --shutdown-delay={{ .Values.shutdown.delaySeconds }}s
            - --shutdown-timeout={{ .Values.shutdown.timeoutSeconds }}s
            {{- if .Values.namespaces }}
            - --namespaces={{ include "gw-ingress.namespaces" . }}
            {{- end }}
            {{- if .Values.config }}
            - --config=/etc/gw-ingress/defaults.yaml
            {{- end }}
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            {{- if include "gw-ingress.http3" . }}
            - {name: http3, containerPort: 8443, protocol: UDP}
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- $mounts := .Values.volumeMounts }}
          {{- $volumes := .Values.volumes }}
          {{- if .Values.config }}
          {{- $mounts = append $mounts (dict "name" "config" "mountPath" "/etc/gw-ingress" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" (print .Release.Name "-config"))) }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{ toJson . }}
      {{- end }}

{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $.Release.Name }}-config, namespace: {{ $.Release.Namespace }}}
data:
  defaults.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}

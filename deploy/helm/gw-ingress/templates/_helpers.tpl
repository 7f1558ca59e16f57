{{- define "gw-ingress.name" -}}
name: {{ .Release.Name }}
namespace: {{ .Release.Namespace }}
{{- end }}

{{- define "gw-ingress.selector" -}}
{app.kubernetes.io/name: {{ .Release.Name }}}
{{- end }}

{{- define "gw-ingress.subjects" -}}
[{kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}]
{{- end }}

{{- /* The release's own namespace has the Service whose address goes into each status. */}}
{{- define "gw-ingress.namespaces" -}}
{{ append .Values.namespaces .Release.Namespace | uniq | join "," }}
{{- end }}

{{- define "gw-ingress.http3" -}}
{{ if dig "listeners" "https" "tls" "http3" false .Values.config }}true{{ end }}
{{- end }}

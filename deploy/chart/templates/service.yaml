apiVersion: v1
kind: Service
metadata:
  {{- include "muster.metadata" (list . "muster") | nindent 2 }}
spec:
  {{- if not (include "muster.decides" .) }}
  selector: {app.kubernetes.io/name: muster}
  {{- else }}
  # Only the leader knows the cluster, and it puts this label on its pod.
  selector: {app.kubernetes.io/name: muster, muster/leader: muster-controller}
  {{- end }}
  ports:
    - {name: api, port: 9080, targetPort: api, appProtocol: {{ include "muster.scheme" . }}}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "muster.metadata" (list $ "muster") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
  endpoints:
    - port: api
      scheme: {{ include "muster.scheme" $ }}
      interval: {{ .interval }}
      honorLabels: true
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- if .tlsConfig }}
      tlsConfig: {{ toJson .tlsConfig }}
      {{- else if not (or $.Values.api.plainHTTP $.Values.api.tlsSecret) }}
      tlsConfig:
        ca: {secret: {name: muster-api, key: ca.crt}}
        serverName: muster.{{ $.Release.Namespace }}.svc
      {{- end }}
{{- end }}
{{- end }}

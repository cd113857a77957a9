{{- if not (include "muster.isHub" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "muster.metadata" (list . "muster-scheduler") | nindent 2 }}
data:
  kube-scheduler.yaml: |
    {{- include "muster.schedulerConfig" . | nindent 4 }}
{{- end }}
{{- with .Values.queues }}
---
# muster copies this into the ConfigMap muster-config when it changes. People may edit that one.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "muster.metadata" (list $ "muster-chart-queues") | nindent 2 }}
data:
  queues.yaml: {{ kindIs "string" . | ternary . (toYaml .) | toJson }}
{{- end }}
{{- /* The chart of 0.1.0 made this Secret. Left out of an upgrade it would be deleted, and old and
       new replicas could not reach each other. Once it is marked to be kept, it is muster's. */}}
{{- $keys := lookup "v1" "Secret" .Release.Namespace "muster-extender" }}
{{- $marks := dig "metadata" "annotations" dict $keys }}
{{- if and (eq (get $marks "meta.helm.sh/release-name") .Release.Name) (not (hasKey $marks "helm.sh/resource-policy")) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "muster.metadata" (list . "muster-extender") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
type: kubernetes.io/tls
data: {{ toJson $keys.data }}
{{- end }}

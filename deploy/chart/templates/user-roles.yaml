{{- include "muster.plainFile" (list . "user-roles.yaml") }}
---
# Lets `kubectl muster` reach the daemon through the API server. muster still checks each caller.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "muster.metadata" (list . "muster-proxy") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["muster:9080", "https:muster:9080"]
    verbs: [get, create]
{{- with include "muster.proxyGroups" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "muster.metadata" (list $ "muster-proxy") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-proxy}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}

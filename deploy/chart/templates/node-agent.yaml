{{- with .Values.nodeAgent }}
{{- if .enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "muster.metadata" (list $ "muster-node-agent") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-node-agent
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-node-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-node-agent}
subjects:
  - {kind: ServiceAccount, name: muster-node-agent, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "muster.metadata" (list $ "muster-node-agent") | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: muster-node-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-node-agent, app.kubernetes.io/part-of: muster}
    spec:
      serviceAccountName: muster-node-agent
      securityContext:
        {{- include "muster.podSecurity" $ | nindent 8 }}
      {{- include "muster.pod" $ | nindent 6 }}
      {{- with $.Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- else }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            # GKE sets none of NVIDIA's labels.
            nodeSelectorTerms:
              - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
              - matchExpressions: [{key: cloud.google.com/gke-accelerator, operator: Exists}]
      {{- end }}
      tolerations: {{ toJson .tolerations }}
      containers:
        - name: node-agent
          {{- include "muster.container" $ | nindent 10 }}
          command: [muster, node-agent]
          args: {{ toJson .extraArgs }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources: {{ toJson .resources }}
      {{- with .kubeletConfig }}
          volumeMounts:
            - {name: kubelet-config, mountPath: /var/lib/kubelet/config.yaml, readOnly: true}
      volumes:
        - name: kubelet-config
          hostPath: {path: {{ quote . }}, type: File}
      {{- end }}
{{- end }}
{{- end }}

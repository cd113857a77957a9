{{- $relays := include "muster.relays" . }}
{{- $hub := include "muster.isHub" . }}
{{- $webhook := include "muster.hasWebhook" . }}
{{- $webhookSecret := and $webhook .Values.webhook.tlsSecret }}
{{- $decides := include "muster.decides" . }}
{{- $scheme := include "muster.scheme" . | upper }}
{{- $apiPort := .Values.api.port | default 443 | int }}
{{- $webhookPort := .Values.webhook.port | default 10250 | int }}
{{- $priority := .Values.priorityClassName | default "system-cluster-critical" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "muster.metadata" (list . "muster") | nindent 2 }}
spec:
  replicas: {{ if or $hub .Values.observe }}{{ min 1 .Values.replicas }}{{ else }}{{ .Values.replicas }}{{ end }}
  {{- if $relays }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- else }}
  # A standby that cannot relay never gets ready, so the old pod has to go first.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster, app.kubernetes.io/part-of: muster}
      annotations:
        kubectl.kubernetes.io/default-container: muster
        muster/scheduler-config: {{ include "muster.schedulerConfig" . | sha256sum | trunc 16 | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: muster{{ if $hub }}-fleet{{ end }}
      securityContext:
        {{- include "muster.podSecurity" . | nindent 8 }}
        {{- if lt (min $apiPort $webhookPort) 1024 }}
        sysctls:
          - {name: net.ipv4.ip_unprivileged_port_start, value: {{ min $apiPort $webhookPort | quote }}}
        {{- end }}
      {{- include "muster.pod" . | nindent 6 }}
      priorityClassName: {{ $priority | quote }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: muster}
      {{- if and $decides (not .Values.extender.tlsSecret) }}
      # Keys for this pod alone. Without them, whoever may forward a port could bind pods.
      initContainers:
        - name: keygen
          {{- include "muster.container" . | nindent 10 }}
          command: [muster, keygen, /etc/muster/extender]
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: extender-tls, mountPath: /etc/muster/extender}
      {{- end }}
      containers:
        {{- if not .Values.handBack }}
        - name: muster
          {{- include "muster.container" . | nindent 10 }}
          command: [muster, {{ if $hub }}fleet{{ else }}serve{{ end }}]
          args:
            - --listen=:{{ $apiPort }}
            - {{ ternary "--observe" "--leader-elect" .Values.observe }}
            {{- if $decides }}
            - --pod-name=$(POD_NAME)
            - --extender-cert=/etc/muster/extender/tls.crt
            - --extender-key=/etc/muster/extender/tls.key
            - --extender-client-ca=/etc/muster/extender/ca.crt
            {{- end }}
            {{- with and $decides .Values.autoscaler }}
            {{- /* YAML reads a bare `off` as false. */}}
            - --autoscaler={{ kindIs "bool" .mode | ternary "off" (.mode | default "auto") }}
            {{- with .provisioningClass }}
            - --provisioning-class={{ . }}
            {{- end }}
            {{- end }}
            {{- if $webhook }}
            - --webhook-listen=:{{ $webhookPort }}
            - --webhook-service=muster-webhook
            {{- end }}
            {{- if $webhookSecret }}
            - --webhook-cert=/etc/muster/webhook/tls.crt
            - --webhook-key=/etc/muster/webhook/tls.key
            - --webhook-ca=/etc/muster/webhook/ca.crt
            {{- end }}
            {{- if $relays }}
            - --advertise=$(POD_IP):8888
            - {{ .Values.extender.tlsSecret | empty | ternary "--relay-tls" "--extender-listen=:8888" }}
            {{- end }}
            {{- if .Values.api.tlsSecret }}
            - --tls-cert=/etc/muster/api/tls.crt
            - --tls-key=/etc/muster/api/tls.key
            {{- else if not .Values.api.plainHTTP }}
            - --tls-auto
            {{- end }}
            {{- with .Values.api.allowedHosts }}
            - {{ printf "--allowed-hosts=%s" (join "," .) | quote }}
            {{- end }}
            {{- if .Values.api.anonymousRead }}
            - --anonymous-read
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: api, containerPort: {{ $apiPort }}}
            {{- if $webhook }}
            - {name: webhook, containerPort: {{ $webhookPort }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- if and $webhook $relays }}
          # API servers go on calling a pod's webhook for a moment after it is deleted.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          {{- if or $decides $webhookSecret .Values.api.tlsSecret }}
          volumeMounts:
            {{- if $webhookSecret }}
            - {name: webhook-tls, mountPath: /etc/muster/webhook, readOnly: true}
            {{- end }}
            {{- if $decides }}
            - {name: extender-tls, mountPath: /etc/muster/extender, readOnly: true}
            {{- end }}
            {{- if .Values.api.tlsSecret }}
            - {name: api-tls, mountPath: /etc/muster/api, readOnly: true}
            {{- end }}
          {{- end }}
        {{- end }}
        {{- if not (or $hub .Values.observe) }}
        - name: kube-scheduler
          image: {{ printf "%s:%s" .Values.scheduler.image.repository (.Values.scheduler.image.tag | default (include "muster.schedulerTag" .)) | quote }}
          {{- include "muster.confinement" . | nindent 10 }}
          command: [kube-scheduler, --config=/etc/muster/scheduler/kube-scheduler.yaml]
          {{- /* Without it `helm install --wait` would end before anything can be bound. */}}
          startupProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.scheduler.resources }}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/muster/scheduler, readOnly: true}
            {{- if $decides }}
            - {name: extender-tls, mountPath: /etc/muster/extender, readOnly: true}
            {{- end }}
        {{- end }}
      volumes:
        {{- if not $hub }}
        - name: scheduler
          configMap: {name: muster-scheduler}
        {{- end }}
        {{- if $decides }}
        - name: extender-tls
          {{- with .Values.extender.tlsSecret }}
          secret: {secretName: {{ quote . }}}
          {{- else }}
          emptyDir: {medium: Memory}
          {{- end }}
        {{- end }}
        {{- with $webhookSecret }}
        - name: webhook-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.api.tlsSecret }}
        - name: api-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
{{- if $relays }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "muster.metadata" (list . "muster") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
{{- end }}
{{- if hasPrefix "system-" $priority }}
---
# GKE allows the system's priority classes only in a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "muster.metadata" (list . "muster") | nindent 2 }}
spec:
  hard: {pods: "1000000"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote $priority }}]}
{{- end }}

{{/* A cluster has one muster, so no name holds the release's.

     The chart renders the same each time, and needs no `lookup`, which Argo CD lacks. A new value
     must work when it is absent, since `--reuse-values` leaves out a newer chart's defaults. */}}

{{- define "muster.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: {{ index . 1 }}
  app.kubernetes.io/part-of: muster
{{- end }}

{{- define "muster.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "muster.confinement" . }}
{{- end }}

{{- define "muster.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "muster.podSecurity" -}}
runAsNonRoot: true
{{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
runAsUser: {{ int64 .Values.runAsUser }}
{{- end }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "muster.pod" -}}
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "muster.isHub" -}}
{{- if eq .Values.fleet.role "hub" }}true{{ end }}
{{- end }}

{{- define "muster.decides" -}}
{{- if not (or (include "muster.isHub" .) .Values.observe .Values.handBack) }}true{{ end }}
{{- end }}

{{- define "muster.hasWebhook" -}}
{{- if and .Values.webhook.enabled (include "muster.decides" .) }}true{{ end }}
{{- end }}

{{/* The objects of one of the plain files in deploy/, for the release's namespace. A pod has one
     account, so kube-scheduler's roles are bound to muster's. */}}
{{- define "muster.plainFile" -}}
{{- $root := index . 0 }}
{{- range printf "files/%s" (index . 1) | $root.Files.Get | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if not (has (printf "%s/%s" $object.kind $object.metadata.name) (list "Namespace/muster-system" "ServiceAccount/muster-scheduler")) }}
---
{{ trim . | replace "ServiceAccount, name: muster-scheduler" "ServiceAccount, name: muster" | replace ":muster-system:" (printf ":%s:" $root.Release.Namespace) | replace " muster-system" (printf " %q" $root.Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if a standby may have to relay kube-scheduler's calls to another pod. */}}
{{- define "muster.relays" -}}
{{- if and (gt (int .Values.replicas) 1) (include "muster.decides" .) }}true{{ end }}
{{- end }}

{{- define "muster.scheme" -}}
{{- if and .Values.api.plainHTTP .Values.api.tlsSecret }}
{{- fail "set api.plainHTTP or api.tlsSecret, not both" }}
{{- end }}
{{- if .Values.api.plainHTTP }}http{{ else }}https{{ end }}
{{- end }}

{{/* The cluster's version, which may come with no patch number. Before 1.30.2, a pod that is pinned
     to a deleted node crashes kube-scheduler. */}}
{{- define "muster.schedulerTag" -}}
{{- $version := regexFind "[0-9]+\\.[0-9]+(\\.[0-9]+)?" .Capabilities.KubeVersion.Version | semver }}
{{- if semverCompare "<1.30.2" $version.String }}v1.30.2{{ else }}v{{ $version.String }}{{ end }}
{{- end }}

{{/* As JSON. On GKE anybody with a Google account is system:authenticated, and Autopilot refuses the
     binding. Only a renderer that has asked the cluster knows its kinds, and so can rule GKE out. */}}
{{- define "muster.proxyGroups" -}}
{{- $apis := .Capabilities.APIVersions }}
{{- $isGKE := or (contains "-gke" .Capabilities.KubeVersion.Version) (contains ".gke.io/" (toJson $apis)) }}
{{- if kindIs "slice" .Values.api.proxyGroups }}
{{- toJson .Values.api.proxyGroups }}
{{- else if and ($apis.Has "apps/v1/Deployment") (not $isGKE) -}}
["system:authenticated"]
{{- else -}}
[]
{{- end }}
{{- end }}

{{- define "muster.schedulerConfig" -}}
{{- $config := .Files.Get "files/kube-scheduler.yaml" | fromYaml }}
{{- $_ := set $config.leaderElection "resourceNamespace" .Release.Namespace }}
{{- if include "muster.decides" . }}
{{- $extender := first $config.extenders }}
{{- $_ = set $extender "urlPrefix" "https://127.0.0.1:8888" }}
{{- $_ = set $extender "enableHTTPS" true }}
{{- $_ = set $extender "tlsConfig" (dict "serverName" "muster-extender" "caFile" "/etc/muster/extender/ca.crt" "certFile" "/etc/muster/extender/tls.crt" "keyFile" "/etc/muster/extender/tls.key") }}
{{- end }}
{{- if .Values.handBack }}
{{- $_ = unset $config "extenders" }}
{{- end }}
{{- toYaml $config }}
{{- end }}

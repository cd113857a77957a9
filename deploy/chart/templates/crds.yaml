{{- /* Not in crds/, where Helm would neither upgrade muster's own nor add one that is missing. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- /* Argo CD has no `lookup`, but does say which kinds are served. */}}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $served := regexMatch (printf "\"%s/[^/\"]+/%s\"" $crd.spec.group $crd.spec.names.kind) (toJson $.Capabilities.APIVersions) }}
{{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found }}
{{- if or (not (or $found $served)) (and (eq $release $.Release.Name) (eq $namespace $.Release.Namespace)) }}
{{- /* Deleting a CRD would delete every job of its kind. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}

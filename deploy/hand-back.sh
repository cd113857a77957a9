#!/usr/bin/env bash
# Resumes the jobs that muster has suspended, and ungates the pods that it has gated. It deletes
# nothing, and may be run again. Stop muster first, as docs/install.md describes.
set -euo pipefail

# objects RESOURCE CONDITION prints "NAMESPACE NAME" for each object that meets a Go template's test.
objects() {
    kubectl get "$1" --all-namespaces --output=go-template \
        --template="{{range \$o := .items}}$2{{\$o.metadata.namespace}} {{\$o.metadata.name}}
{{end}}{{end}}{{end}}"
}

# resume RESOURCE CONDITION SPEC
resume() {
    local marks='{"annotations":{"muster/held":null}}'
    objects "$1" "$2" | while read -r namespace name; do
        kubectl patch --namespace="$namespace" "$1" "$name" --type=merge \
            --patch="{\"metadata\":$marks,\"spec\":$3}"
    done
}

# strategy_of NAMESPACE NAME prints the deletionStrategy that was set aside, if any. A RayJob's owner
# can edit that annotation, so it passes through a dry run, which gives back this one field.
strategy_of() {
    local job=(--namespace="$1" rayjobs.ray.io "$2") text
    text=$(kubectl get "${job[@]}" --output=jsonpath='{.metadata.annotations.muster/set-aside}')
    [[ -z $text ]] || kubectl patch "${job[@]}" --dry-run=server --type=merge \
        --patch="{\"spec\":{$ray_spec,\"deletionStrategy\":$text}}" \
        --output=jsonpath='{.spec.deletionStrategy}'
}

# A RayJob gets back the fields that muster changed so that it could be suspended.
resume_rayjobs() {
    local marks='{"annotations":{"muster/held":null,"muster/raised":null,"muster/set-aside":null}}'
    local strategy spec
    objects rayjobs.ray.io "$raised" | while read -r namespace name; do
        strategy=$(strategy_of "$namespace" "$name") || continue
        spec=$ray_spec${strategy:+,\"deletionStrategy\":$strategy}
        kubectl patch --namespace="$namespace" rayjobs.ray.io "$name" --type=merge \
            --patch="{\"metadata\":$marks,\"spec\":{$spec}}"
    done
}

ray_spec='"suspend":false,"shutdownAfterJobFinishes":false'
held='{{with .metadata.annotations}}{{if index . "muster/held"}}'
raised='{{with .metadata.annotations}}{{if and (index . "muster/held") (index . "muster/raised")}}'
namespaced='{.items[?(@.spec.scope=="Namespaced")].metadata.name}'
status=0
for resource in $(kubectl get crd --output=jsonpath="$namespaced") jobs.batch; do
    case $resource in
    *jobs.kubeflow.org) spec='{"runPolicy":{"suspend":false}}' ;;
    *) spec='{"suspend":false}' ;;
    esac
    if [[ $resource == rayjobs.ray.io ]]; then
        resume_rayjobs || status=1
    fi
    # A kind that cannot be listed must not keep the others held.
    resume "$resource" "$held" "$spec" || status=1
done

gated='{{range .spec.schedulingGates}}{{if eq .name "muster/admission"}}'
objects pods "$gated" | while read -r namespace name; do
    kubectl patch --namespace="$namespace" pod "$name" \
        --patch="{\"spec\":{\"schedulingGates\":[{\"name\":\"muster/admission\",\"\$patch\":\"delete\"}]}}"
done
exit $status

#!/usr/bin/env bash
# Resumes the jobs that muster has suspended, ungates the pods that it has gated, takes its marks for
# an autoscaler off nodes, and deletes its requests for nodes. It deletes nothing of a job's, and may
# be run again. Stop muster first, as docs/install.md describes.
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

# Prints the selector of what muster has made for scale-ups. It spares a request that a live pod
# consumes, whose nodes would go with it.
scale_up_selector() {
    local key='autoscaling\.x-k8s\.io/consume-provisioning-request' names
    names=$(kubectl get pods --all-namespaces \
        --field-selector=status.phase!=Succeeded,status.phase!=Failed \
        --output=jsonpath="{range .items[*]}{.metadata.annotations.$key}{\"\n\"}{end}" |
        sed -n '/^muster-[0-9a-f]\{16\}$/p' | sort -u | paste -sd, -) || return
    echo "muster/scale-up${names:+,muster/scale-up notin ($names)}"
}

withdraw_scale_ups() {
    local selector resources=pods,podtemplates
    selector=$(scale_up_selector) || return
    # A group whose discovery fails does not keep the others from being listed.
    resources+=$(kubectl api-resources --output=name | sed -n \
        -e 's/^provisioningrequests\.autoscaling\.x-k8s\.io$/,&/p' \
        -e 's/^resourceclaimtemplates\.resource\.k8s\.io$/,&/p' | tr -d '\n') || true
    kubectl delete "$resources" --all-namespaces --selector="$selector" --wait=false |
        sed '/^No resources found/d'
}

# muster/kept lists the annotations that muster set. Those that an administrator set stay.
unmark_nodes() {
    # shellcheck disable=SC2016 # the variables are the template's
    local marks='{{range $node := .items}}{{range $key, $value := .metadata.annotations}}
{{- if eq $key "muster/kept"}}{{$node.metadata.name}} annotate {{printf "%q" $value}}
{{end}}{{end}}{{range $key, $value := .metadata.labels}}
{{- if eq (printf "%.12s" $key) "full.muster/"}}{{$node.metadata.name}} label {{$key}}
{{end}}{{end}}{{end}}'
    local node verb list key keys
    kubectl get nodes --output=go-template --template="$marks" | while read -r node verb list; do
        keys=("$list-")
        if [[ $verb == annotate ]]; then
            keys=(muster/kept-)
            for key in "${guards[@]}"; do
                [[ $list != *"$key"* ]] || keys+=("$key-")
            done
        fi
        kubectl "$verb" node "$node" "${keys[@]}"
    done
}

guards=(cluster-autoscaler.kubernetes.io/scale-down-disabled karpenter.sh/do-not-disrupt)
ray_spec='"suspend":false,"shutdownAfterJobFinishes":false'
held='{{with .metadata.annotations}}{{if index . "muster/held"}}'
raised='{{with .metadata.annotations}}{{if and (index . "muster/held") (index . "muster/raised")}}'
namespaced='{.items[?(@.spec.scope=="Namespaced")].metadata.name}'
status=0

# These go first, or an autoscaler would buy for both them and the pods that are let go.
withdraw_scale_ups || status=1
unmark_nodes || status=1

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

#!/usr/bin/env bash
# usage: image.sh docker|buildah [NAME] [--push]
# Builds the Dockerfile as NAME, and runs `muster version` from the result. `./run image` calls it.
set -euo pipefail
cd "$(dirname "$0")/.."

BASE=$(sed -n 's/^ARG BASE=//p' Dockerfile)
# It has a name of its own, so that nothing else on the machine takes it for Debian's image.
LOCAL_BASE=localhost/muster-base:bookworm

engine=$1 name=muster:$(sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml) push=false
for argument in "${@:2}"; do
    case $argument in
    --push) push=true ;;
    -*) echo "./run image: there is no flag $argument" >&2 && exit 2 ;;
    *) name=$argument ;;
    esac
done

# buildah then needs no container runtime, and works inside another container.
export BUILDAH_ISOLATION=${BUILDAH_ISOLATION:-chroot}

say() { printf '==> %s\n' "$*" >&2; }

has_image() { "$engine" inspect --type image "$1" &>/dev/null; }

# Makes the image NAME from a tar file of its root.
import_root() {
    if [[ $engine == docker ]]; then
        docker import "$1" "$2"
    else
        local container
        container=$(buildah from scratch)
        buildah add --quiet "$container" "$1" /
        buildah commit --quiet --rm "$container" "$2"
    fi >/dev/null
}

make_local_base() (
    say "Making $LOCAL_BASE from Debian's packages"
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    mmdebstrap --quiet --variant=minbase bookworm "$folder/base.tar"
    import_root "$folder/base.tar" $LOCAL_BASE
)

run_in_image() {
    if [[ $engine == docker ]]; then
        docker run --rm --network=none --read-only "$name" "$@"
    else
        local container status=0
        container=$(buildah from --pull-never "$name")
        buildah run "$container" muster "$@" || status=$?
        buildah rm "$container" >/dev/null
        return $status
    fi
}

if ! "$engine" pull --quiet "$BASE" >/dev/null && ! has_image "$BASE"; then
    say "$BASE is not to be had, so $LOCAL_BASE takes its place"
    has_image $LOCAL_BASE || make_local_base
    BASE=$LOCAL_BASE
fi
say "Building $name with $engine"
"$engine" build --build-arg "BASE=$BASE" --tag "$name" .
run_in_image version
if $push; then "$engine" push "$name"; fi

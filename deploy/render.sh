#!/usr/bin/env bash
# usage: render.sh [FILE]
# Writes deploy/muster.yaml, or FILE: the chart with one replica, and without its CRDs. It needs Helm.
set -euo pipefail
folder=$(dirname "$0")

chart=$(helm template muster "$folder/chart" --namespace muster-system --kube-version v1.34.3 \
    --set replicas=1,crds.install=false | grep -vE '^(# Source: |$)')
cat >"${1:-$folder/muster.yaml}" <<END
# Made from the chart by deploy/render.sh. Set the images; docs/install.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
$chart
END

#!/usr/bin/env bash
# Prints deploy/muster.yaml: the chart with one replica, and without its CRDs.
set -euo pipefail
cd "$(dirname "$0")"

cat <<END
# Made from the chart by deploy/render.sh. Set the images; docs/install.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
END
helm template muster chart --namespace muster-system --kube-version v1.34.3 \
    --set replicas=1,crds.install=false | grep -vE '^(# Source: |$)'

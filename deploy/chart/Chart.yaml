apiVersion: v2
name: muster
description: A gang scheduler for machine-learning jobs
type: application
version: 0.2.0
appVersion: 0.2.0
# Argo CD gives the version of a 1.30 cluster as 1.30.0, whatever its patch.
kubeVersion: ">=1.30.0-0"

# These extend Kubernetes' own roles to Kubeflow's jobs. admin includes edit, and edit includes view.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubeflow.org]
    resources: [tfjobs, pytorchjobs, jaxjobs, mxjobs, xgboostjobs, paddlejobs, mpijobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [kubeflow.org]
    resources: [tfjobs, pytorchjobs, jaxjobs, mxjobs, xgboostjobs, paddlejobs, mpijobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]

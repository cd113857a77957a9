# On a fleet's hub, after deploy/crds: the account that `muster fleet` runs as.
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster-fleet, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-fleet
rules:
  # Its UID tells one cluster from another.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Jobs: patched to record their member, deleted when their time to live is over.
  - apiGroups: [kubeflow.org]
    resources: [tfjobs, pytorchjobs, jaxjobs, mxjobs, xgboostjobs, paddlejobs, mpijobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [kubeflow.org]
    resources:
      - tfjobs/status
      - pytorchjobs/status
      - jaxjobs/status
      - mxjobs/status
      - xgboostjobs/status
      - paddlejobs/status
      - mpijobs/status
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/status]
    verbs: [patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs/status]
    verbs: [patch]
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayjobs/status]
    verbs: [patch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications/status]
    verbs: [patch]
  # The API: who a caller is, and what it may do.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-fleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-fleet}
subjects:
  - {kind: ServiceAccount, name: muster-fleet, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-fleet, namespace: muster-system}
rules:
  # The members.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch, patch]
  # The API's certificate. RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [muster-api]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [muster-fleet]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-fleet, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-fleet}
subjects:
  - {kind: ServiceAccount, name: muster-fleet, namespace: muster-system}

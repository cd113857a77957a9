# On each member of a fleet, beside muster: the account whose token the hub is given.
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster-hub, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-hub
rules:
  # What the fit of a gang depends on.
  - apiGroups: [""]
    resources:
      - nodes
      - namespaces
      - pods
      - services
      - resourcequotas
      - limitranges
      - persistentvolumes
      - persistentvolumeclaims
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csistoragecapacities, csidrivers, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources:
      - deviceclasses
      - devicetaintrules
      - resourceclaims
      - resourceclaimtemplates
      - resourceslices
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloadpriorityclasses]
    verbs: [list, watch]
  # Only for dry runs, which RBAC cannot tell from real creations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [kubeflow.org]
    resources: [tfjobs, pytorchjobs, jaxjobs, mxjobs, xgboostjobs, paddlejobs, mpijobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch, create, patch, delete]
  # These count in the member's queues.
  - apiGroups: [ray.io]
    resources: [rayclusters, rayservices]
    verbs: [list, watch]
  # What a TrainJob's pods would be.
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [get]
  # A dry-run pod names its job as its owner.
  - apiGroups: [kubeflow.org]
    resources:
      - tfjobs/finalizers
      - pytorchjobs/finalizers
      - jaxjobs/finalizers
      - mxjobs/finalizers
      - xgboostjobs/finalizers
      - paddlejobs/finalizers
      - mpijobs/finalizers
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-hub
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-hub}
subjects:
  - {kind: ServiceAccount, name: muster-hub, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-hub, namespace: muster-system}
rules:
  # The queue file in force.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [muster-last-good-queues]
    verbs: [list, watch]
  # The heartbeat, whose name holds the hub's id.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-hub, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-hub}
subjects:
  - {kind: ServiceAccount, name: muster-hub, namespace: muster-system}

# The accounts of muster and of the kube-scheduler beside it, and what each may do.
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster
rules:
  # What placement and admission depend on.
  - apiGroups: [""]
    resources: [nodes, namespaces, resourcequotas, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csistoragecapacities, csidrivers, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources:
      - deviceclasses
      - devicetaintrules
      - resourceclaims
      - resourceclaimtemplates
      - resourceslices
    verbs: [list, watch]
  # To free the devices of an abandoned launch. Kubernetes 1.36 asks for the second right too.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  # Whether there is a node autoscaler, and to ask it for room.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch, create, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [get]
  # To quarantine a node on which jobs fail, and to keep one from scale-down.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # Whether a node was alive when a job failed.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  # What a job's shapes and priority depend on.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloadpriorityclasses]
    verbs: [list, watch]
  # An elastic PyTorchJob's autoscaler.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, create, patch, delete]
  # An MPIJob's host file, keys and launcher. To let a launcher exec, muster must be allowed to.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [secrets, serviceaccounts]
    verbs: [get, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # The launcher of an MPIJob adopted from mpi-operator.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [delete]
  # Other controllers' workloads: suspended and resumed, or given a status. The API deletes them.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, patch, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [list, watch, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayjobs, rayclusters, rayservices]
    verbs: [list, watch, patch, delete]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [list, watch, patch, delete]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups, podgroups/status]
    verbs: [list, watch, patch, delete]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch, delete]
  # What a TrainJob would be, for `muster try`.
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [get]
  # Which replicas are to come, and whether the Training Operator or Kueue is running. The API
  # deletes them.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch, delete]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch, delete]
  # The objects of admission.yaml.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [muster]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [muster]
    verbs: [list, watch]
  # A job's members.
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The API: who a caller is, what it may do, and the logs that it may read.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Jobs: patched to keep muster's state, deleted when their time to live is over.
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
    verbs: [patch, update]
  # Needed to set blockOwnerDeletion on a job's pods, where the API server enforces that.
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
  name: muster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: muster-system}
---
# Bind this to whoever may read muster's UI, API and metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-reader
rules:
  - nonResourceURLs: [/muster]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster, namespace: muster-system}
rules:
  # The queue file.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [muster-config]
    verbs: [patch]
  # Its last good version.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [muster-last-good-queues]
    verbs: [update]
  # The room that serving replicas have, and the jobs that have succeeded.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [muster-replicas, muster-successes]
    verbs: [update]
  # Past use. Each day has a ConfigMap, so RBAC cannot list their names.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [patch, delete]
  # An autoscaler's answers to placeholder pods, and the devices that those claim.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [create, delete]
  # The certificates that muster makes.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [muster-api, muster-extender, muster-webhook]
    verbs: [list, watch, create, update]
  # Leader election. RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [muster-controller]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: muster-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster-scheduler, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: muster-scheduler, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler-volumes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: muster-scheduler, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-scheduler, namespace: muster-system}
rules:
  # system:kube-scheduler covers only the Lease of the default scheduler.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [muster]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-scheduler, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-scheduler}
subjects:
  - {kind: ServiceAccount, name: muster-scheduler, namespace: muster-system}

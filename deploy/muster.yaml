# Made from the chart by deploy/render.sh. Set the images; docs/install.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
---
# GKE allows the system's priority classes only in a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: muster
  namespace: "muster-system"
  labels:
    app.kubernetes.io/name: muster
    app.kubernetes.io/part-of: muster
spec:
  hard: {pods: "1000000"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster, namespace: "muster-system"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels:
    app.kubernetes.io/name: muster-scheduler
    app.kubernetes.io/part-of: muster
data:
  kube-scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    clientConnection:
      burst: 2000
      kubeconfig: ""
      qps: 1000
    extenders:
    - bindVerb: bind
      enableHTTPS: true
      filterVerb: filter
      httpTimeout: 30s
      ignorable: false
      nodeCacheCapable: true
      preemptVerb: preempt
      prioritizeVerb: prioritize
      tlsConfig:
        caFile: /etc/muster/extender/ca.crt
        certFile: /etc/muster/extender/tls.crt
        keyFile: /etc/muster/extender/tls.key
        serverName: muster-extender
      urlPrefix: https://127.0.0.1:8888
      weight: 10
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceName: muster
      resourceNamespace: muster-system
    percentageOfNodesToScore: 100
    podInitialBackoffSeconds: 1
    podMaxBackoffSeconds: 2
    profiles:
    - plugins:
        postFilter:
          disabled:
          - name: DefaultPreemption
      schedulerName: muster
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
# Bind this to whoever may read muster's UI, API and metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-reader
rules:
  - nonResourceURLs: [/muster]
    verbs: [get]
---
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler-volumes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster, namespace: "muster-system"}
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
kind: Role
metadata: {name: muster-scheduler, namespace: "muster-system"}
rules:
  # system:kube-scheduler covers only the Lease of the default scheduler.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [muster]
    verbs: [get, update]
---
# Lets `kubectl muster` reach the daemon through the API server. muster still checks each caller.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-proxy
  namespace: "muster-system"
  labels:
    app.kubernetes.io/name: muster-proxy
    app.kubernetes.io/part-of: muster
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["muster:9080", "https:muster:9080"]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster, namespace: "muster-system"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-scheduler, namespace: "muster-system"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-scheduler}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
# kube-scheduler reads there how to authenticate callers of its own port.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-scheduler-authentication, namespace: kube-system}
roleRef:
  {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: muster
  namespace: "muster-system"
  labels:
    app.kubernetes.io/name: muster
    app.kubernetes.io/part-of: muster
spec:
  # Only the leader knows the cluster, and it puts this label on its pod.
  selector: {app.kubernetes.io/name: muster, muster/leader: muster-controller}
  ports:
    - {name: api, port: 9080, targetPort: api, appProtocol: https}
---
apiVersion: v1
kind: Service
metadata:
  name: muster-webhook
  namespace: "muster-system"
  labels:
    app.kubernetes.io/name: muster-webhook
    app.kubernetes.io/part-of: muster
spec:
  selector: {app.kubernetes.io/name: muster}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
  namespace: "muster-system"
  labels:
    app.kubernetes.io/name: muster
    app.kubernetes.io/part-of: muster
spec:
  replicas: 1
  # A standby that cannot relay never gets ready, so the old pod has to go first.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster, app.kubernetes.io/part-of: muster}
      annotations:
        kubectl.kubernetes.io/default-container: muster
        muster/scheduler-config: "b47623e7dec9410b"
    spec:
      serviceAccountName: muster
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
        sysctls:
          - {name: net.ipv4.ip_unprivileged_port_start, value: "443"}
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: muster}
      # Keys for this pod alone. Without them, whoever may forward a port could bind pods.
      initContainers:
        - name: keygen
          image: "muster:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          command: [muster, keygen, /etc/muster/extender]
          resources: {"requests":{"cpu":"200m","memory":"256Mi"}}
          volumeMounts:
            - {name: extender-tls, mountPath: /etc/muster/extender}
      containers:
        - name: muster
          image: "muster:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          command: [muster, serve]
          args:
            - --listen=:443
            - --leader-elect
            - --pod-name=$(POD_NAME)
            - --extender-cert=/etc/muster/extender/tls.crt
            - --extender-key=/etc/muster/extender/tls.key
            - --extender-client-ca=/etc/muster/extender/ca.crt
            - --autoscaler=auto
            - --webhook-listen=:10250
            - --webhook-service=muster-webhook
            - --tls-auto
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: api, containerPort: 443}
            - {name: webhook, containerPort: 10250}
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {"requests":{"cpu":"200m","memory":"256Mi"}}
          volumeMounts:
            - {name: extender-tls, mountPath: /etc/muster/extender, readOnly: true}
        - name: kube-scheduler
          image: "registry.k8s.io/kube-scheduler:v1.34.3"
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          command: [kube-scheduler, --config=/etc/muster/scheduler/kube-scheduler.yaml]
          startupProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {"requests":{"cpu":"200m","memory":"256Mi"}}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/muster/scheduler, readOnly: true}
            - {name: extender-tls, mountPath: /etc/muster/extender, readOnly: true}
      volumes:
        - name: scheduler
          configMap: {name: muster-scheduler}
        - name: extender-tls
          emptyDir: {medium: Memory}
---
# What `muster serve --webhook-listen` needs. muster fills in the two configurations itself.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: muster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: muster
---
# Keeps users from forging who submitted a workload, which job a pod is of, or muster's record. The
# API server enforces this by itself, so it holds while muster is down. Without it muster believes
# no stamp.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster
spec:
  failurePolicy: Fail
  matchConstraints:
    # Kubernetes keeps metadata that is written through most status subresources.
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets]
      - apiGroups: [leaderworkerset.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [leaderworkersets]
      - apiGroups: [batch]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs, jobs/status, cronjobs]
      - apiGroups: [jobset.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobsets]
      - apiGroups: [trainer.kubeflow.org]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [trainjobs]
      - apiGroups: [ray.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [rayjobs, rayclusters, rayservices]
      - apiGroups: [sparkoperator.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [sparkapplications]
      - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [podgroups]
      - apiGroups: [kubeflow.org]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [tfjobs, pytorchjobs, jaxjobs, mxjobs, xgboostjobs, paddlejobs, mpijobs]
  matchConditions:
    - name: not-muster-a-kubelet-or-an-administrator
      expression: >-
        request.userInfo.username != 'system:serviceaccount:muster-system:muster' &&
        !request.userInfo.?groups.orValue([]).exists(g, g in ['system:masters', 'system:nodes'])
  variables:
    - name: isCronJob
      expression: request.kind.kind == 'CronJob'
    - name: marks
      expression: >-
        (variables.isCronJob ? object.spec.jobTemplate : object).?metadata.?annotations.orValue({})
    - name: oldMarks
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: template
      expression: >-
        (variables.isCronJob ? object.spec.jobTemplate : object).?spec.?template.?metadata.orValue({})
    - name: oldTemplate
      expression: >-
        oldObject == null ? {} : (variables.isCronJob ? oldObject.spec.jobTemplate : oldObject)
        .?spec.?template.?metadata.orValue({})
    - name: ownStamps
      expression: >-
        [variables.marks, variables.template.?annotations.orValue({})].map(marks,
        !('muster/user' in marks) || marks['muster/user'] == request.userInfo.username &&
        marks[?'muster/groups'].orValue('') == request.userInfo.?groups.orValue([]).join('\n'))
    # These copy a stamp from a template, where it is guarded too.
    - name: isFromTemplate
      expression: >-
        request.userInfo.username == 'system:kube-controller-manager' ||
        ['cronjob', 'job', 'deployment', 'replicaset', 'statefulset', 'daemon-set', 'replication']
        .exists(name,
        request.userInfo.username == 'system:serviceaccount:kube-system:' + name + '-controller') ||
        request.kind.kind == 'StatefulSet' &&
        object.metadata.?labels[?'leaderworkerset.sigs.k8s.io/name'].hasValue() &&
        authorizer.group('leaderworkerset.x-k8s.io').resource('leaderworkersets')
        .subresource('status').namespace(request.namespace).check('update').allowed()
    - name: keepsTemplateStamp
      expression: >-
        ['muster/user', 'muster/groups'].all(key, variables.template.?annotations[?key].orValue('') ==
        variables.oldTemplate.?annotations[?key].orValue(''))
    # Of the new Deployment and the old: whether muster would leave the cluster to it.
    - name: isPeer
      expression: >-
        [object, oldObject].map(each, each != null && request.kind.kind == 'Deployment' &&
        each.metadata.name.matches('training-operator|mpi-operator|kueue|volcano-scheduler') &&
        (each.metadata.?labels[?'app'].orValue('') in ['mpi-operator', 'volcano-scheduler'] ||
        each.metadata.?labels[?'control-plane'].orValue('') in
        ['kubeflow-training-operator', 'controller-manager']))
    # The annotation muster/job, TOKEN/KIND/NAME, ties a job's parts and pods to it.
    - name: guardsJobMark
      expression: >-
        request.kind.kind in
        ['Job', 'JobSet', 'TrainJob', 'RayJob', 'RayCluster', 'RayService', 'SparkApplication']
    - name: jobMark
      expression: >-
        request.kind.kind == 'Job' ? variables.template.?annotations[?'muster/job'].orValue('') :
        variables.marks[?'muster/job'].orValue('')
    - name: oldJobMark
      expression: >-
        request.kind.kind == 'Job' ? variables.oldTemplate.?annotations[?'muster/job'].orValue('') :
        variables.oldMarks[?'muster/job'].orValue('')
    - name: isPart
      expression: >-
        object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) &&
        variables.jobMark.endsWith('/' + o.kind + '/' + o.name))
    # KubeRay copies all annotations of a job to its cluster, where muster reads none of them.
    - name: isCopy
      expression: >-
        request.kind.kind == 'RayCluster' && variables.isPart &&
        variables.jobMark.matches('^[^/]*/(RayJob|RayService)/')
    # Of the new object and the old: the mark of each pod template.
    - name: templateJobMarks
      expression: >-
        [object, oldObject].map(each, each == null ? {} : each.?spec.orValue({})).map(spec,
        request.kind.kind == 'JobSet' ?
        spec.?replicatedJobs.orValue([]).map(job, job.?template.?spec.orValue({})) :
        request.kind.kind == 'SparkApplication' ?
        [spec.?driver.orValue({}), spec.?executor.orValue({})] :
        [request.kind.kind == 'RayJob' ? spec.?rayClusterSpec.orValue({}) :
        request.kind.kind == 'RayService' ? spec.?rayClusterConfig.orValue({}) : spec].map(cluster,
        [cluster.?headGroupSpec.orValue({})] + cluster.?workerGroupSpecs.orValue([]))[0]).map(roles,
        roles.map(role, role.?template.?metadata.?annotations[?'muster/job'].orValue('')))
  validations:
    - expression: >-
        variables.ownStamps[0] || variables.isFromTemplate || variables.isCopy || oldObject != null &&
        (!variables.isCronJob || object.spec.jobTemplate == oldObject.spec.jobTemplate)
      message: the annotations muster/user and muster/groups may name only whoever submits the object
      reason: Forbidden
    - expression: >-
        variables.keepsTemplateStamp || variables.isFromTemplate ||
        variables.ownStamps[1] && (oldObject == null || request.kind.kind != 'Job')
      message: a template's annotations muster/user and muster/groups may name only whoever writes it
      reason: Forbidden
    - expression: >-
        request.kind.kind != 'LeaderWorkerSet' || ['leaderTemplate', 'workerTemplate'].all(name,
        [[object, oldObject].map(each, each == null ? {} :
        each.?spec.?leaderWorkerTemplate[?name].?metadata.?annotations.orValue({}))].all(marks,
        !('muster/user' in marks[0]) || marks[0]['muster/user'] == request.userInfo.username &&
        marks[0][?'muster/groups'].orValue('') == request.userInfo.?groups.orValue([]).join('\n') ||
        ['muster/user', 'muster/groups'].all(key,
        marks[0][?key].orValue('') == marks[1][?key].orValue(''))))
      message: a template's annotations muster/user and muster/groups may name only whoever writes it
      reason: Forbidden
    - expression: >-
        oldObject == null || variables.isCronJob || variables.isCopy ||
        ['muster/user', 'muster/groups', 'muster/state'].all(key,
        variables.marks[?key].orValue('') == variables.oldMarks[?key].orValue(''))
      message: only muster may change the annotations muster/user, muster/groups and muster/state
      reason: Forbidden
    - expression: >-
        oldObject == null || ['muster/standalone', 'muster/routed-by-default'].all(key,
        variables.marks[?key].orValue('') == variables.oldMarks[?key].orValue('') &&
        (request.kind.kind != 'Job' || variables.template.?annotations[?key].orValue('') ==
        variables.oldTemplate.?annotations[?key].orValue('')))
      message: only muster may change the annotations muster/standalone and muster/routed-by-default
      reason: Forbidden
    # By these labels a Job's pods are known to be members of a JobSet or of an MPIJob.
    - expression: >-
        request.resource.group != 'batch' ||
        [['jobset.sigs.k8s.io/jobset-name', 'jobset.x-k8s.io', 'jobsets'],
        ['training.kubeflow.org/operator-name', 'kubeflow.org', 'mpijobs']].all(row,
        variables.template.?labels[?row[0]].orValue('') in
        ['', variables.oldTemplate.?labels[?row[0]].orValue('')] ||
        authorizer.group(row[1]).resource(row[2]).subresource('status')
        .namespace(request.namespace).check('update').allowed())
      message: only the controller of a JobSet or an MPIJob may label a Job's pods as its members
      reason: Forbidden
    - expression: >-
        !variables.guardsJobMark || (oldObject == null || variables.jobMark == variables.oldJobMark) &&
        variables.templateJobMarks[0].all(mark, mark in ['', variables.jobMark])
      message: only muster may set or change the annotation muster/job
      reason: Forbidden
    # The webhook puts these marks back, so this refuses only while it cannot be reached.
    - expression: >-
        !variables.guardsJobMark || variables.oldJobMark == '' ||
        !request.kind.kind.matches('^(Ray|Spark)') ||
        '' in variables.templateJobMarks[1] || !('' in variables.templateJobMarks[0])
      message: >-
        this change would take pods out of their job; make it again once muster's webhook answers
      reason: Forbidden
    # A TrainJob's pods also need the label of its JobSet, which is guarded above.
    - expression: >-
        !variables.guardsJobMark || variables.jobMark == '' ||
        variables.jobMark.endsWith('/' + request.kind.kind + '/' + object.metadata.name) ||
        request.kind.kind == 'Job' && variables.jobMark.matches('^[^/]*/TrainJob/') ||
        variables.isPart && (oldObject != null ||
        authorizer.group(request.kind.kind == 'JobSet' ? 'trainer.kubeflow.org' : 'ray.io')
        .resource(variables.jobMark.split('/')[1].lowerAscii() + 's').subresource('status')
        .namespace(request.namespace).check('update').allowed())
      message: only a job's controller may make a part of it, and a part cannot leave its job
      reason: Forbidden
    - expression: >-
        !variables.isPeer[0] || variables.isPeer[1] ||
        authorizer.group('').resource('namespaces').check('patch').allowed()
      message: >-
        muster would take this Deployment for another scheduler or operator, and stop managing
        namespaces; give it another name, or have an administrator create it
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster
spec:
  policyName: muster
  validationActions: [Deny]
  matchResources:
    # muster manages neither, and trusts no stamp there.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "muster-system"]}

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
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, muster-system]}

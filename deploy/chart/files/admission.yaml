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
# Keeps users from forging who submitted a job, or muster's record of it. The API server enforces
# this by itself, so it holds while muster is down. Without it muster believes no stamp.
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
        resources: [pods, pods/status]
      - apiGroups: [batch]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs, jobs/status, cronjobs]
      - apiGroups: [jobset.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobsets]
      - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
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
    - name: isOwnStamp
      expression: >-
        !('muster/user' in variables.marks) ||
        variables.marks['muster/user'] == request.userInfo.username &&
        variables.marks[?'muster/groups'].orValue('') ==
        request.userInfo.?groups.orValue([]).join('\n')
    - name: isFromCronJob
      expression: >-
        request.kind.kind == 'Job' && request.userInfo.username in
        ['system:serviceaccount:kube-system:cronjob-controller', 'system:kube-controller-manager']
  validations:
    - expression: >-
        variables.isOwnStamp || variables.isFromCronJob || oldObject != null &&
        (!variables.isCronJob || object.spec.jobTemplate == oldObject.spec.jobTemplate)
      message: the annotations muster/user and muster/groups may name only whoever submits the object
      reason: Forbidden
    - expression: >-
        oldObject == null || variables.isCronJob ||
        ['muster/user', 'muster/groups', 'muster/state'].all(key,
        variables.marks[?key].orValue('') == variables.oldMarks[?key].orValue(''))
      message: only muster may change the annotations muster/user, muster/groups and muster/state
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

# Two pods that start together or not at all, by Kubernetes' own PodGroup. The API server needs the
# feature gate GenericWorkload, and this API version turned on. From 1.37 that is v1beta1.
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata:
  name: ring
spec:
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: ring-0
  labels:
    muster/queue: root.sandbox
spec:
  schedulingGroup: {podGroupName: ring}
  restartPolicy: Never
  containers:
    - name: worker
      image: busybox:1.37
      command: [sleep, "30"]
      resources:
        limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: ring-1
  labels:
    muster/queue: root.sandbox
spec:
  schedulingGroup: {podGroupName: ring}
  restartPolicy: Never
  containers:
    - name: worker
      image: busybox:1.37
      command: [sleep, "30"]
      resources:
        limits: {nvidia.com/gpu: 1}

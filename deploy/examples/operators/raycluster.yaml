# Starts with two workers. Two more join as room allows, if Ray asks for them. It needs KubeRay.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray-elastic
  labels:
    muster/queue: root.sandbox
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.46.0
            resources:
              limits: {cpu: 1, memory: 4Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 4
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.46.0-gpu
              resources:
                limits: {cpu: 1, memory: 4Gi, nvidia.com/gpu: 1}

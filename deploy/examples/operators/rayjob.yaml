# A head, two workers and a submitter, charged as one job. It needs KubeRay.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-count
  labels:
    muster/queue: root.sandbox
spec:
  entrypoint: python -c "import ray; ray.init(); print(ray.cluster_resources())"
  shutdownAfterJobFinishes: true
  rayClusterSpec:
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

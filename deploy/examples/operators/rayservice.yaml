# Serves until it is deleted. It needs KubeRay, and an image that has your module `model`.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: ray-model
  labels:
    muster/queue: root.sandbox
spec:
  serveConfigV2: |
    applications:
      - {name: model, import_path: "model:app"}
  rayClusterConfig:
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

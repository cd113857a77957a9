# Two nodes of PyTorch on Trainer's stock runtime. It needs Kubeflow Trainer.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: torch-ranks
  labels:
    muster/queue: root.sandbox
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    command: [torchrun, --no-python, printenv, RANK]
    resourcesPerNode:
      limits: {nvidia.com/gpu: 1}

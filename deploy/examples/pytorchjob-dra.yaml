# A master and two workers, each on two GPUs that it claims through dynamic resource allocation.
# It needs NVIDIA's DRA driver, or: muster sandbox up --nodes dra=2
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-large-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.nvidia.com
            count: 2
            selectors:
              - cel:
                  expression: device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('40Gi'))
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: torch-dra
  labels:
    muster/queue: root.sandbox
spec:
  nprocPerNode: "2"
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template: &template
        spec:
          resourceClaims:
            - name: gpus
              resourceClaimTemplateName: two-large-gpus
          containers:
            - name: pytorch
              image: pytorch/pytorch
              resources:
                claims:
                  - name: gpus
              command:
                - torchrun
                - --no-python
                - python
                - -c
                - |
                  import os

                  import torch
                  import torch.distributed as group

                  torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
                  group.init_process_group("nccl")
                  total = torch.tensor(group.get_rank(), device="cuda")
                  group.all_reduce(total)
                  print(f"rank {group.get_rank()} on {torch.cuda.get_device_name()}: sum {total}")
                  group.barrier()
    Worker:
      replicas: 2
      restartPolicy: Never
      template: *template

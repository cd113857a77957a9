# Training that saves when muster gives notice, reports that, and resumes from there.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: torch-resume
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
# To report a checkpoint, the job annotates itself.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: torch-resume
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: torch-resume
rules:
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    resourceNames: [torch-resume]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: torch-resume
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: torch-resume}
subjects:
  - {kind: ServiceAccount, name: torch-resume}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: torch-resume
  labels:
    muster/queue: root.sandbox
  annotations:
    # A kubelet may take over a minute to show a pod its new annotation.
    muster/notice: 3m
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          serviceAccountName: torch-resume
          volumes:
            - name: saved
              persistentVolumeClaim: {claimName: torch-resume}
            - name: muster
              downwardAPI:
                items:
                  - path: evict-at
                    fieldRef: {fieldPath: "metadata.annotations['muster/evict-at']"}
          containers:
            - name: pytorch
              image: pytorch/pytorch
              resources:
                limits: {nvidia.com/gpu: 1}
              volumeMounts:
                - {name: saved, mountPath: /saved}
                - {name: muster, mountPath: /muster}
              env:
                - {name: STEPS, value: "6000"}
              command:
                - python
                - -uc
                - |
                  import json, os, ssl, time, urllib.request
                  from datetime import datetime, timezone
                  from pathlib import Path

                  import torch

                  ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
                  SAVED = Path("/saved/state.pt")
                  NOTICE = Path("/muster/evict-at")

                  def report_checkpoint():
                      now = datetime.now(timezone.utc).isoformat()
                      patch = {"metadata": {"annotations": {"muster/checkpointed-at": now}}}
                      request = urllib.request.Request(
                          "https://kubernetes.default.svc/apis/kubeflow.org/v1/namespaces/"
                          + (ACCOUNT / "namespace").read_text() + "/pytorchjobs/torch-resume",
                          json.dumps(patch).encode(),
                          {
                              "Authorization": "Bearer " + (ACCOUNT / "token").read_text(),
                              "Content-Type": "application/merge-patch+json",
                          },
                          method="PATCH",
                      )
                      trust = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
                      try:
                          urllib.request.urlopen(request, context=trust, timeout=10).close()
                      except OSError as error:
                          print("not reported, so the notice runs out:", error)

                  model = torch.nn.Linear(1, 1)
                  optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
                  first = 0
                  if SAVED.exists():
                      state = torch.load(SAVED)
                      model.load_state_dict(state["model"])
                      optimizer.load_state_dict(state["optimizer"])
                      first = state["step"]
                  print("starting at step", first)

                  heeded = ""
                  for step in range(first, int(os.environ["STEPS"])):
                      x = torch.randn(64, 1)
                      optimizer.zero_grad()
                      torch.nn.functional.mse_loss(model(x), 3 * x).backward()
                      optimizer.step()
                      time.sleep(0.1)  # stands in for a larger model

                      notice = NOTICE.read_text()
                      if notice and notice != heeded:
                          state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                          torch.save({**state, "step": step + 1}, SAVED.with_suffix(".new"))
                          SAVED.with_suffix(".new").replace(SAVED)
                          print("saved at step", step + 1)
                          # It goes on: an exit now would count as the job's end.
                          report_checkpoint()
                      heeded = notice
                  print(f"weight {model.weight.item():.1f}")

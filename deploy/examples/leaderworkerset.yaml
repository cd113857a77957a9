# Two copies of a model that spans two pods. Each copy starts whole or not at all. It needs the
# LeaderWorkerSet controller.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: large-model
  labels:
    muster/queue: root.sandbox
spec:
  replicas: 2
  startupPolicy: LeaderCreated
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        containers:
          - name: server
            image: busybox:1.37
            command: [httpd, -f, -p, "8080"]
            resources:
              limits: {nvidia.com/gpu: 1}

# Two shards that are useless alone, so room is held for both before the first starts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
  labels:
    muster/queue: root.sandbox
  annotations:
    muster/gang: "true"
spec:
  replicas: 2
  serviceName: shards
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      containers:
        - name: shard
          image: busybox:1.37
          command: [httpd, -f, -p, "8080"]
          resources:
            limits: {nvidia.com/gpu: 1}

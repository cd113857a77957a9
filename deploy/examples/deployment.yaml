# Two model servers, admitted one by one. With maxUnavailable: 1, an update needs no spare GPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model
  labels:
    muster/queue: root.sandbox
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  selector:
    matchLabels: {app: model}
  template:
    metadata:
      labels: {app: model}
    spec:
      containers:
        - name: server
          image: busybox:1.37
          command: [httpd, -f, -p, "8080"]
          resources:
            limits: {nvidia.com/gpu: 1}

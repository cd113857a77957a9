# Two workers that start together and print what they know of each other. It needs no GPU and only
# a small image, so it shows quickly whether an installation works.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: hello
  labels:
    muster/queue: root.sandbox
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        metadata:
          annotations:
            muster/sandbox-run-seconds: "20"
        spec:
          containers:
            - name: tensorflow
              image: busybox:1.37
              command: [sh, -c, echo "Hello from $HOSTNAME in $TF_CONFIG"]
              resources:
                requests: {cpu: 10m, memory: 16Mi}

# Room for two executors is held while the driver starts. It needs Kubeflow's Spark operator.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark-estimate
  labels:
    muster/queue: root.sandbox
spec:
  type: Python
  mode: cluster
  sparkVersion: 4.0.0
  image: spark:4.0.0
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  dynamicAllocation: {enabled: true, minExecutors: 2, maxExecutors: 6}
  # Give the driver a serviceAccount that may create pods, unless the namespace's default one may.
  driver: {cores: 1, memory: 1g}
  executor: {cores: 2, memory: 2g}

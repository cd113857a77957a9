# Has the cluster's own kube-scheduler call muster, where you control that scheduler's flags. It
# takes the place of the second scheduler of kube-scheduler.yaml. See docs/workloads.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
  qps: 1000
  burst: 2000
percentageOfNodesToScore: 100
podMaxBackoffSeconds: 2
profiles:
  - schedulerName: default-scheduler
  - schedulerName: muster
    plugins:
      postFilter:
        disabled:
          - name: DefaultPreemption
# Extenders apply to every profile, so a strict one for all pods would keep muster's own
# replacement from being scheduled while muster is down.
extenders:
  # GPU pods wait for muster, and so do the members that `muster serve --mark-members` marks.
  - urlPrefix: https://muster.muster-system.svc:8888
    managedResources:
      - name: nvidia.com/gpu
      - name: amd.com/gpu
      - name: google.com/tpu
      - name: aws.amazon.com/neuron
      - name: aws.amazon.com/neuroncore
      - name: aws.amazon.com/neurondevice
      - name: habana.ai/gaudi
      - name: muster/member
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    weight: 10
    nodeCacheCapable: true
    httpTimeout: 30s
    ignorable: false
    enableHTTPS: true
    # Without caFile, kube-scheduler would believe any server.
    tlsConfig: &tls
      caFile: /etc/kubernetes/muster/ca.crt
      certFile: /etc/kubernetes/muster/scheduler.crt
      keyFile: /etc/kubernetes/muster/scheduler.key
  # Every pod is kept off held room while muster answers, and goes ahead when it does not.
  - urlPrefix: https://muster.muster-system.svc:8888
    filterVerb: filter
    nodeCacheCapable: true
    httpTimeout: 1s
    ignorable: true
    enableHTTPS: true
    tlsConfig: *tls

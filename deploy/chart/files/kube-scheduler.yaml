# Configures the stock kube-scheduler that runs beside muster: kube-scheduler --config THIS_FILE
# It is a second scheduler. The cluster's default one is left alone, so it can restart muster.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # Empty means the pod's service account.
  kubeconfig: ""
  # When a barrier times out, each member's failure is a status write that blocks scheduling.
  qps: 1000
  burst: 2000
leaderElection:
  leaderElect: true
  resourceNamespace: muster-system
  resourceName: muster
# A sample of the nodes might hold only room that muster keeps for gangs. Members are pinned, so
# they never pay for the full search.
percentageOfNodesToScore: 100
# A member whose bind call timed out should be back at the barrier soon.
podInitialBackoffSeconds: 1
podMaxBackoffSeconds: 2
profiles:
  - schedulerName: muster
    plugins:
      # Default preemption evicts single pods, and so would break gangs.
      postFilter:
        disabled:
          - name: DefaultPreemption
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    weight: 10
    nodeCacheCapable: true
    # A bind call stays open until the rest of the gang has arrived.
    httpTimeout: 30s
    # If this were true, a refused bind would fall through to the default binder.
    ignorable: false

# Built from the Dockerfile. The tag defaults to the chart's appVersion.
image: {repository: muster, tag: "", pullPolicy: IfNotPresent}
imagePullSecrets: []

# One leads and the others stand by.
replicas: 2

# A queue file, as text or as a map. An edit in the UI, or of the ConfigMap muster-config, lasts
# until this value changes. The edit is then saved in that ConfigMap, as replaced.yaml.
queues: ""

# More flags for `muster serve`, such as --launch-timeout=2m.
extraArgs: []
resources:
  requests: {cpu: 200m, memory: 256Mi}

# The stock kube-scheduler beside muster. The tag defaults to the cluster's version.
scheduler:
  image: {repository: registry.k8s.io/kube-scheduler, tag: ""}
  resources:
    requests: {cpu: 200m, memory: 256Mi}

crds:
  # Installs each CRD that is missing. Plain `helm template` cannot see upstream's: turn it off there.
  install: true

api:
  # Names by which people reach the UI, such as an Ingress's host.
  allowedHosts: []
  # Lets whoever reaches the Service read without a token.
  anonymousRead: false
  # Who may reach the Service through the API server, as `kubectl muster` does. Unset, it is
  # system:authenticated on a cluster that is known not to be GKE, and otherwise nobody.
  proxyGroups: null
  # A kubernetes.io/tls Secret. Without one muster makes and renews its own certificate.
  tlsSecret: ""
  # No TLS, so callers' tokens cross the network as plain text. For a mesh that encrypts it.
  plainHTTP: false
  # The pods' port; the Service's is 9080. A private GKE control plane reaches only 443 and 10250.
  port: 443

extender:
  # A Secret with ca.crt, tls.crt and tls.key for the name muster-extender, valid for servers and
  # clients, from an authority that signs nothing else. Without one muster makes its own.
  tlsSecret: ""

# Needed to queue GPU pods, Jobs, JobSets and admit-only kinds, and to know who submitted them. While
# no pod of muster is ready, what it would queue is refused.
webhook:
  enabled: true
  # The pods' port, which the control plane must be able to reach.
  port: 10250
  # A Secret with ca.crt, tls.crt and tls.key. Without one muster makes and renews its own.
  tlsSecret: ""

# How a waiting job gets new nodes: see docs/autoscaling.md.
autoscaler:
  # auto, off, provisioning-request or placeholders. `auto` asks only if it finds an autoscaler.
  mode: auto
  # Of ProvisioningRequests, such as queued-provisioning.gke.io. Empty means the atomic class.
  provisioningClass: ""

# Shows what muster would decide and writes nothing, with one replica and no webhook.
observe: false

fleet:
  # `hub` runs `muster fleet` in place of the scheduler, with `extraArgs` as its flags.
  # `member` adds the account whose token a hub is given.
  role: none

# Stops muster, and leaves its kube-scheduler to bind the remaining pods without it.
handBack: false

# Publishes how each machine's GPUs are connected.
nodeAgent:
  enabled: false
  # Empty means the nodes that NVIDIA or GKE has labelled as having GPUs.
  nodeSelector: {}
  tolerations:
    - operator: Exists
  # Mounted from the host, to read the topology policy. Empty mounts nothing.
  kubeletConfig: /var/lib/kubelet/config.yaml
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}

# For the Prometheus Operator. Its account must be allowed to get /metrics.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Needed only with api.tlsSecret.
  tlsConfig: {}

# Any but 0. It is left out on OpenShift, which assigns one.
runAsUser: 65532
# Empty means system-cluster-critical, since no GPU pod starts without muster.
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}

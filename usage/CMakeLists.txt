muster_library(usage muster_kube)

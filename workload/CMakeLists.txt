muster_library(workload muster_kube muster_gpu)

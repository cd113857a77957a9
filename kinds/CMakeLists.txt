muster_library(kinds muster_workload)

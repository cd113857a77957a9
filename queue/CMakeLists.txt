muster_library(queue muster_gpu m)

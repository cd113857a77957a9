muster_library(launch muster_kinds)

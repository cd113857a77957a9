muster_library(cluster muster_base muster_cel)

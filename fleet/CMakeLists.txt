muster_library(fleet muster_launch)

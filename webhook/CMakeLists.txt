muster_library(webhook muster_launch)

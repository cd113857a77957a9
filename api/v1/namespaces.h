/* namespaces.h - tells a caller in which namespaces they may see jobs. */
#ifndef MUSTER_API_V1_NAMESPACES_H
#define MUSTER_API_V1_NAMESPACES_H

#include "api/call.h"

call_step list_namespaces;

#endif

/* versions.h - semantic versions (semver.org 2.0.0) as CEL values. */
#ifndef MUSTER_CEL_VERSIONS_H
#define MUSTER_CEL_VERSIONS_H

#include "cel/value.h"

/* A version that borrows from `text`, or a failure. `lenient` also allows a leading v, leading
 * zeros, and a missing minor or patch number. */
struct value cel_read_version(const char *text, bool lenient);

/* -1, 0 or 1. */
int cel_order_versions(struct cel_run *run, const struct version *a, const struct version *b);

#endif

/* reapply.h - tells a manifest that is applied again from an edit by the job's owner.
 *
 * Under Kueue's handshake the manifest says `suspend: true` for as long as the job runs, and GitOps
 * tools write that back all day. */
#ifndef MUSTER_WORKLOAD_REAPPLY_H
#define MUSTER_WORKLOAD_REAPPLY_H

#include "net/json.h"

/* An annotation: the job was created suspended, with Kueue's label. */
#define HANDSHAKE_KEY "muster/handshake"
#define HANDSHAKE_POINTER "muster~1handshake" /* in a JSON patch */

#define LAST_APPLIED_KEY "kubectl.kubernetes.io/last-applied-configuration"

/* Whether the field at `path` got its value from a whole manifest, going by the object's
 * managedFields, and not from a patch or an edit. */
bool field_is_from_manifest(json_object *object, const char *path);

#endif

/* quota.h - the hub's ResourceQuotas. The hub has no pods for Kubernetes to count, so each job that
 * has a member is charged here.
 *
 * Each `member` prices the job's claims. It is ready, or NULL. */
#ifndef MUSTER_FLEET_QUOTA_H
#define MUSTER_FLEET_QUOTA_H

#include "fleet/state.h"

void hub_quotas_start(struct fleet *fleet);

/* Discharge every job first. */
void hub_quotas_stop(struct fleet *fleet);

/* Whether the job's latest version may take the place of what it is charged for. With `may_shrink`
 * it may whenever it asks for no more, even above the quota. */
bool quota_allows(struct hub_job *job, const struct fleet_member *member, bool may_shrink,
                  struct error *why);

/* Charges the job for its latest version. */
void quota_charge(struct hub_job *job, const struct fleet_member *member);
void quota_discharge(struct hub_job *job);

#endif

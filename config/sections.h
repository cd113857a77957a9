/* sections.h - the readers of each part of a queue file. Private to config/. */
#ifndef MUSTER_CONFIG_SECTIONS_H
#define MUSTER_CONFIG_SECTIONS_H

#include "config/reader.h"

/* Reads the partition's `queues` and `limits` into `root`, and checks each queue against those
 * above and below it. */
bool hierarchy_read(struct reader *r, const struct yaml *partition, struct queue_spec *root);

/* A max of only zeros is YuniKorn's way to write none. Zero devices alone do not count, since they
 * can only mean that the devices are forbidden. */
bool max_means_none(const struct resources *max);

/* Gives zeroed or cleared `child` the policy and the properties that pass down from `parent`. */
void properties_inherit(struct queue_settings *child, const struct queue_settings *parent);

/* Lays the `properties` of `owner` over `settings`. */
bool properties_read(struct reader *r, const struct yaml *owner, struct queue_settings *settings);

/* Reads the `limits` of `owner` into `spec`, whose settings and ancestors are complete. */
bool limits_read(struct reader *r, const struct yaml *owner, struct queue_spec *spec);

/* For root: reads the partition's `limits`, which must match root's own if it has any. */
bool limits_read_partition(struct reader *r, const struct yaml *partition, struct queue_spec *root);

/* Reads the partition's `placementrules`, once the queues have been read. */
bool rules_read(struct reader *r, const struct yaml *partition, struct queue_config *config);

/* Reads the partition's `windows`, once its queues and rules have been read. */
bool windows_read(struct reader *r, const struct yaml *partition, struct queue_config *config);

#endif

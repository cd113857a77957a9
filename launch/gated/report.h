/* report.h - keeps what the API shows of a group up to date with its pods and its record. */
#ifndef MUSTER_LAUNCH_GATED_REPORT_H
#define MUSTER_LAUNCH_GATED_REPORT_H

#include "launch/gated/group.h"

/* For a group that has just been submitted. With `is_new`, its record has just been loaded. */
void group_report_pods(struct group *group, bool is_new);

/* Likewise for one that has just been planned. */
void group_report_end(struct group *group, bool is_finished, bool is_new);

/* The record now says that it has ended, or never will. */
void group_await_stored_end(struct group *group);

/* That revision of the record has been stored, or has been refused for good. */
void group_report_stored(struct group *group, int64_t revision);

#endif

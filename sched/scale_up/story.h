/* story.h - scale-ups in words. */
#ifndef MUSTER_SCHED_SCALE_UP_STORY_H
#define MUSTER_SCHED_SCALE_UP_STORY_H

#include "sched/scale_up/scale_up.h"

/* Writes the story of a gang that asks anew, and announces the gang if that has changed. */
void story_update(struct sched *sched, struct gang *gang);

/* Appends a clause on what had not come by the deadline. */
void story_tell_time_out(struct buffer *out, const struct scale_up *scale_up);

/* For a gang that does not ask: appends sentences on whether it will. */
void story_tell_outlook(struct buffer *out, struct sched *sched, const struct verdict *verdict);

#endif

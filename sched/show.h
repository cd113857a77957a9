/* show.h - lets a gang's controller reach whoever watches gangs: see sched_watch_gangs(). */
#ifndef MUSTER_SCHED_SHOW_H
#define MUSTER_SCHED_SHOW_H

struct sched;

/* What the controller says of the gang has changed. It gives the scheduler nothing to decide. */
void sched_show_gang(const struct sched *sched, const char *uid);

#endif

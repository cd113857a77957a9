/* health.h - what an administrator should know to be wrong. */
#ifndef MUSTER_API_HEALTH_H
#define MUSTER_API_HEALTH_H

struct api;

#define HEALTH_CHECKS 4

struct health_check {
    const char *name;
    const char *description; /* what holds while all is well */
    const char *problem;     /* NULL while it does; borrowed within this turn */
};

void health_take(const struct api *api, struct health_check checks[HEALTH_CHECKS]);

#endif

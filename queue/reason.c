/* reason.c - the public name of each reason. Users' scripts match these, so they never change. */
#include "queue/reason.h"

const char *reason_name(enum reason reason)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_NONE] = "",
        [REASON_NOT_READY] = "NotReady",
        [REASON_NO_QUEUE] = "NoQueue",
        [REASON_QUEUE_HELD] = "QueueHeld",
        [REASON_QUEUE_FULL] = "QueueFull",
        [REASON_EXCEEDS_QUEUE] = "ExceedsQueue",
        [REASON_TOO_MANY_JOBS] = "TooManyJobs",
        [REASON_USER_LIMIT] = "UserLimit",
        [REASON_OVER_BUDGET] = "OverBudget",
        [REASON_RESOURCE_QUOTA] = "ResourceQuota",
        [REASON_GUARANTEED] = "Guaranteed",
        [REASON_NEVER_FITS] = "NeverFits",
        [REASON_SHORTAGE] = "Shortage",
        [REASON_FRAGMENTED] = "Fragmented",
        [REASON_CONSTRAINED] = "Constrained",
        [REASON_RESERVED] = "Reserved",
        [REASON_PREEMPTING] = "Preempting",
        [REASON_PREEMPTED] = "Preempted",
        [REASON_STOPPING] = "Stopping",
        [REASON_BACKOFF] = "BackOff",
        [REASON_WINDOW] = "Window",
        [REASON_DEPENDENCY] = "Dependency",
        [REASON_NOT_BEFORE] = "NotBefore",
        [REASON_PROVISIONING] = "Provisioning",
    };

    return names[reason];
}

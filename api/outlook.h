/* outlook.h - what-if's answer: what would become of a gang, as far as the caller may know it. */
#ifndef MUSTER_API_OUTLOOK_H
#define MUSTER_API_OUTLOOK_H

#include "api/call.h"
#include "sched/specs.h"

/* Writes a WhatIf to the call, which has had sight_review(). For a snapshot. */
void write_outlook(struct call *call, const struct gang_spec *gang, const struct names *warnings);

#endif

/* redaction.h - takes other namespaces' jobs out of the sentences of a reply. */
#ifndef MUSTER_API_REDACTION_H
#define MUSTER_API_REDACTION_H

#include "base/buffer.h"

/* Replaces each "TFJob team/train" whose namespace is not `home` with words that name nothing. */
void redact_other_jobs(struct buffer *text, const char *home);

#endif

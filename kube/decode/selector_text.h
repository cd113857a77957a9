/* selector_text.h - label selectors as kubectl takes them: "a=b,c!=d,e,!f,g in (h,i)". */
#ifndef MUSTER_KUBE_DECODE_SELECTOR_TEXT_H
#define MUSTER_KUBE_DECODE_SELECTOR_TEXT_H

#include "net/json.h"

/* A LabelSelector with only matchExpressions, which the caller frees; or NULL. */
json_object *selector_from_text(const char *text, struct error *err);

#endif

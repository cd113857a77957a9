/* atom.h - shared, counted strings. Equal text gives the same pointer, so atoms compare with `==`
 * and 50,000 pods share one copy of a label. The table is process-wide and for one thread. */
#ifndef MUSTER_BASE_ATOM_H
#define MUSTER_BASE_ATOM_H

#include "base/alloc.h"

/* Each function maps NULL to NULL. */

/* The atom for `text`. Pair it with atom_release(). */
const char *atom_get(const char *text);

/* One more hold on an existing atom. Pair it with atom_release(). */
const char *atom_hold(const char *atom);

void atom_release(const char *atom);

/* Releases each of its arguments. */
#define ATOMS_RELEASE(...) \
    atoms_release((const char *[]){__VA_ARGS__}, ARRAY_LEN(((const char *[]){__VA_ARGS__})))
void atoms_release(const char *const *list, size_t count);

/* Releases the atom in `*slot` and puts the one for `text` there. */
void atom_replace(const char **slot, const char *text);

#endif

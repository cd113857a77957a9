/* atom.c - the process's one table of shared strings, and how many hold each. */
#include "base/atom.h"

#include "base/hashing.h"

struct atom {
    UT_hash_handle hh;
    size_t holds;
    char text[];
};

static struct atom *atoms;

const char *atom_get(const char *text)
{
    struct atom *atom = NULL;

    if (!text)
        return NULL;

    size_t len = strlen(text);

    HASH_FIND(hh, atoms, text, len, atom);
    if (!atom) {
        atom = xcalloc(1, sizeof(*atom) + len + 1);
        memcpy(atom->text, text, len + 1);
        HASH_ADD_KEYPTR(hh, atoms, atom->text, len, atom);
    }
    atom->holds++;
    return atom->text;
}

const char *atom_hold(const char *atom)
{
    if (atom)
        CONTAINER_OF(atom, struct atom, text)->holds++;
    return atom;
}

void atom_release(const char *atom)
{
    if (!atom)
        return;

    struct atom *entry = CONTAINER_OF(atom, struct atom, text);

    if (--entry->holds == 0) {
        HASH_DEL(atoms, entry);
        free(entry);
    }
}

void atom_replace(const char **slot, const char *text)
{
    const char *old = *slot;

    *slot = atom_get(text);
    atom_release(old);
}

void atoms_release(const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        atom_release(list[i]);
}

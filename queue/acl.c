/* acl.c - access lists and placement filters, with YuniKorn's meaning. A regular expression that
 * could take very long is refused. */
#include "queue/acl.h"

#include <ctype.h>
#include <regex.h>

#include "base/buffer.h"
#include "base/error.h"

#define PATTERN_BYTES_MAX 256
/* The C library expands x{n} into n copies, so nested counts multiply. */
#define PATTERN_REPEATS_MAX 1000

void names_add(struct names *names, const char *name)
{
    VEC_PUSH(names, xstrdup(name));
}

bool names_has(const struct names *names, const char *name)
{
    VEC_EACH (each, names) {
        if (strcmp(*each, name) == 0)
            return true;
    }
    return false;
}

void names_copy(struct names *to, const struct names *from)
{
    names_clear(to);
    VEC_EACH (name, from)
        names_add(to, *name);
}

void names_clear(struct names *names)
{
    VEC_EACH (name, names)
        free(*name);
    VEC_CLEAR(names);
}

const char *submitter_user(const struct submitter *who)
{
    return who->user && *who->user ? who->user : ANONYMOUS_USER;
}

static void split_names(struct names *names, const char *text, size_t len)
{
    for (const char *end = text + len; text < end;) {
        size_t part = MIN(strcspn(text, ","), (size_t)(end - text));

        if (part > 0)
            VEC_PUSH(names, xstrndup(text, part));
        text += part + 1;
    }
}

static bool is_wildcard(const struct names *names)
{
    return names->len == 1 && strcmp(names->items[0], "*") == 0;
}

bool acl_parse(struct acl *acl, const char *text, struct error *err)
{
    size_t len = strlen(text);

    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;

    const char *space = memchr(text, ' ', len);
    size_t users_len = space ? (size_t)(space - text) : len;

    if (space && memchr(space + 1, ' ', len - users_len - 1)) {
        return error_set(err,
                         "\"%.200s\" has more than one space; write users, one space, then groups, "
                         "as in \"ann,bo admins\"",
                         text);
    }
    split_names(&acl->users, text, users_len);
    if (space)
        split_names(&acl->groups, space + 1, len - users_len - 1);
    acl->everyone = is_wildcard(&acl->users) || is_wildcard(&acl->groups);
    return true;
}

bool acl_allows(const struct acl *acl, const struct submitter *who)
{
    if (acl->everyone || names_has(&acl->users, submitter_user(who)))
        return true;
    for (size_t i = 0; i < who->group_count; i++) {
        if (names_has(&acl->groups, who->groups[i]))
            return true;
    }
    return false;
}

void acl_copy(struct acl *to, const struct acl *from)
{
    to->everyone = from->everyone;
    names_copy(&to->users, &from->users);
    names_copy(&to->groups, &from->groups);
}

void acl_clear(struct acl *acl)
{
    names_clear(&acl->users);
    names_clear(&acl->groups);
    acl->everyone = false;
}

static bool is_pattern(const struct names *list)
{
    return list->len == 1 && strpbrk(list->items[0], "^$*+?()[{}|\\");
}

/* Rewrites Go's \d and \w, which POSIX lacks, and refuses what could take very long. */
static bool translate_pattern(const char *pattern, struct buffer *out, struct error *err)
{
    bool in_brackets = false;
    long repeats = 1;

    if (strlen(pattern) > PATTERN_BYTES_MAX)
        return error_set(err, "it is longer than %d characters", PATTERN_BYTES_MAX);
    for (const char *c = pattern; *c; c++) {
        if (c[0] == '\\' && (c[1] == 'd' || c[1] == 'w')) {
            buffer_printf(out, in_brackets ? "%s" : "[%s]", *++c == 'd' ? "0-9" : "a-zA-Z0-9_");
        } else if (c[0] == '\\' && isdigit((unsigned char)c[1])) {
            return error_set(err, "back-references are not supported");
        } else if (c[0] == '\\' && c[1]) {
            buffer_append(out, c++, 2);
        } else {
            in_brackets = *c == '[' || (in_brackets && *c != ']');
            if (*c == '+' && c > pattern && strchr(")+*?}", c[-1]))
                repeats *= 2;
            if (*c == '{') {
                char *end;
                long count = strtol(c + 1, &end, 10);

                if (*end == ',')
                    count = MAX(count, strtol(end + 1, NULL, 10));
                repeats *= MIN(MAX(count, 2), PATTERN_REPEATS_MAX + 1);
            }
            if (repeats > PATTERN_REPEATS_MAX)
                return error_set(err, "it repeats more than %d times", PATTERN_REPEATS_MAX);
            buffer_append(out, c, 1);
        }
    }
    return true;
}

static bool compile_pattern(regex_t *regex, const char *pattern, struct error *err)
{
    struct buffer posix = {0};
    bool ok = translate_pattern(pattern, &posix, err);
    int code = ok ? regcomp(regex, buffer_text(&posix), REG_EXTENDED | REG_NOSUB) : 0;

    buffer_clear(&posix);
    if (code != 0) {
        char cause[128];

        regerror(code, regex, cause, sizeof(cause));
        ok = error_set(err, "%s", cause);
    }
    return ok || error_wrap(err, "\"%.300s\" is not a usable regular expression", pattern);
}

static bool check_list(const struct names *list, struct error *err)
{
    regex_t regex;

    if (!is_pattern(list))
        return true;
    if (!compile_pattern(&regex, list->items[0], err))
        return false;
    regfree(&regex);
    return true;
}

bool user_filter_check(const struct user_filter *filter, struct error *err)
{
    return check_list(&filter->users, err) && check_list(&filter->groups, err);
}

static bool list_matches(const struct names *list, const char *const *names, size_t count)
{
    regex_t regex;
    bool use_regex = is_pattern(list) && compile_pattern(&regex, list->items[0], NULL);
    bool found = false;

    for (size_t i = 0; i < count && !found; i++)
        found = use_regex ? regexec(&regex, names[i], 0, NULL, 0) == 0 : names_has(list, names[i]);
    if (use_regex)
        regfree(&regex);
    return found;
}

bool user_filter_passes(const struct user_filter *filter, const struct submitter *who)
{
    const char *user = submitter_user(who);
    bool matches = (filter->users.len == 0 && filter->groups.len == 0) ||
                   list_matches(&filter->users, &user, 1) ||
                   list_matches(&filter->groups, who->groups, who->group_count);

    return matches != filter->deny;
}

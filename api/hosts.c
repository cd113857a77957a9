#include "api/hosts.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "net/address.h"

/* In lower case, without its port, brackets or final dot. The caller frees it. */
static char *bare_name(const char *host)
{
    bool bracketed = *host == '[';
    size_t len = strcspn(host + bracketed, bracketed ? "]" : ":");
    char *name = xstrndup(host + bracketed, len);

    text_lower(name);
    if (len > 0 && name[len - 1] == '.')
        name[len - 1] = '\0';
    return name;
}

static bool is_listed(const char *list, const char *name)
{
    while (list && *(list += strspn(list, ", "))) {
        size_t len = strcspn(list, ", ");

        if (len == strlen(name) && strncasecmp(list, name, len) == 0)
            return true;
        list += len;
    }
    return false;
}

static bool is_cluster_name(const char *name)
{
    struct in6_addr address;

    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1 ||
           text_equal(name, "muster") || text_ends_with(name, ".svc") ||
           text_ends_with(name, ".svc.cluster.local");
}

bool host_is_own(const struct api_options *options, const char *host)
{
    if (!host)
        return true;

    char *name = bare_name(host);
    bool own = address_is_loopback(name) || is_listed(options->allowed_hosts, name) ||
               (!options->on_loopback && is_cluster_name(name));

    free(name);
    return own;
}

bool origin_is_own(const struct api_options *options, const char *origin, const char *host)
{
    if (!origin)
        return true;
    if (!text_starts_with(origin, "http://") && !text_starts_with(origin, "https://"))
        return false;

    const char *authority = strchr(origin, '/') + 2;
    char *name = bare_name(authority);
    bool own =
        (host && strcasecmp(authority, host) == 0) || is_listed(options->allowed_hosts, name);

    free(name);
    return own;
}

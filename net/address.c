/* address.c - splits HOST:PORT, and opens the sockets that servers listen on. */
#include "net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

/* Returns the host, which the caller frees, and points `*port` at the port or at "". */
static char *split(const char *address, const char **port)
{
    const char *bracket = address[0] == '[' ? strchr(address, ']') : NULL;
    const char *colon = strchr(address, ':');

    *port = "";
    if (bracket && (bracket[1] == ':' || !bracket[1])) {
        *port = bracket + (bracket[1] ? 2 : 1);
        return xstrndup(address + 1, (size_t)(bracket - address - 1));
    }
    if (!colon || strchr(colon + 1, ':'))
        return xstrdup(address);
    *port = colon + 1;
    return xstrndup(address, (size_t)(colon - address));
}

bool address_is_loopback(const char *address)
{
    const char *port;
    char *host = split(address, &port);
    struct in_addr v4;
    struct in6_addr v6;
    bool loopback = strcasecmp(host, "localhost") == 0 ||
                    (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127) ||
                    (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));

    free(host);
    return loopback;
}

char *address_for_url(const char *address)
{
    const char *port = strrchr(address, ':');

    if (address[0] == '[' || port == strchr(address, ':'))
        return xstrdup(address);
    return xasprintf("[%.*s]%s", (int)(port - address), address, port);
}

static int listen_at(const struct addrinfo *info, struct error *err)
{
    int fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    int off = 0;

    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
        if (info->ai_family == AF_INET6)
            setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
        if (bind(fd, info->ai_addr, info->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
            return fd;
    }
    error_set(err, "%s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static int listen_on(const char *host, const char *port, int family, struct error *err)
{
    struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int problem = getaddrinfo(host, port, &hints, &found);

    if (problem != 0) {
        error_set(err, "%s", gai_strerror(problem));
        return -1;
    }
    int fd = listen_at(found, err);

    freeaddrinfo(found);
    return fd;
}

int address_listen(const char *address, struct error *err)
{
    const char *port;
    char *host = split(address, &port);
    int64_t number;
    int fd = -1;

    if (!text_to_int(port, &number) || number < 0 || number > UINT16_MAX) {
        error_set(err, "expected HOST:PORT, with a port up to 65535");
    } else if (*host) {
        fd = listen_on(host, port, text_equal(host, "localhost") ? AF_INET : AF_UNSPEC, err);
    } else {
        fd = listen_on("::", port, AF_INET6, err);
        if (fd < 0)
            fd = listen_on("0.0.0.0", port, AF_INET, err);
    }
    if (fd < 0)
        error_wrap(err, "cannot listen on %s", address);
    free(host);
    return fd;
}

/* address.h - hosts and listening sockets. */
#ifndef MUSTER_NET_ADDRESS_H
#define MUSTER_NET_ADDRESS_H

#include <stdbool.h>

struct error;

/* True for "localhost", 127.0.0.0/8 and ::1, with or without brackets or a port. */
bool address_is_loopback(const char *address);

/* "HOST:PORT", with brackets added around an IPv6 host that lacks them, as $(POD_IP):PORT does. The
 * caller frees it. */
char *address_for_url(const char *address);

/* Listens on "HOST:PORT", "[IPV6]:PORT" or, on every interface, ":PORT". Port 0 takes a free one.
 * Returns a non-blocking socket, or -1. */
int address_listen(const char *address, struct error *err);

#endif

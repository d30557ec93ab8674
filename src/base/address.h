/* An address is what a user wrote: a host and a port, or the path of a Unix socket.
 * An endpoint is what a socket connects to: an address after name resolution. */
#pragma once

#include "base/macros.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { ADDRESS_HOST_SIZE = 256, ADDRESS_TEXT_SIZE = ADDRESS_HOST_SIZE + sizeof "[]:65535" };

struct address {
    char host[ADDRESS_HOST_SIZE]; /* as written, but an IPv6 literal has no brackets; or the path */
    uint16_t port;                /* 0 for a Unix socket */
};

struct endpoint {
    socklen_t length; /* 0 while a name has not resolved */
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
};

struct address_text {
    char text[ADDRESS_TEXT_SIZE];
};

/* Reads host:port, [ipv6]:port, ipv6:port or /path. Returns NULL, or what is wrong with the text. */
MUST_CHECK const char *address_parse(const char *text, struct address *address);
struct address_text address_format(const struct address *address);
bool address_equals(const struct address *a, const struct address *b);

/* Succeeds for an address that needs no DNS: an IP literal or a path. */
MUST_CHECK bool address_literal(const struct address *address, struct endpoint *endpoint);
/* Blocks on the system's resolver, and prefers IPv4. Returns NULL, or why it failed. */
MUST_CHECK const char *address_resolve(const struct address *address, struct endpoint *endpoint);

struct endpoint endpoint_of(const struct sockaddr *socket_address, socklen_t length);
struct address endpoint_address(const struct endpoint *endpoint);
/* A total order, in which IPv4 comes before IPv6. */
int endpoint_compare(const struct endpoint *a, const struct endpoint *b);

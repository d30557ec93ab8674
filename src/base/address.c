#include "base/address.h"

#include "base/number.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>

static const char *parse_path(const char *text, struct address *address)
{
    if (strlen(text) >= sizeof((struct sockaddr_un){0}.sun_path))
        return "a Unix socket's path may be at most 107 bytes long";
    slice_write(address->host, slice_of(text));
    return NULL;
}

static const char *check_host(const struct address *address)
{
    struct endpoint endpoint;
    if (strchr(address->host, ':'))
        return address_literal(address, &endpoint) ? NULL : "expected host:port, or [address]:port for IPv6";
    for (const char *c = address->host; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-._", *c))
            return "a host name may hold only letters, digits, '-', '_' and '.'";
    return NULL;
}

const char *address_parse(const char *text, struct address *address)
{
    *address = (struct address){0};
    if (text[0] == '/')
        return parse_path(text, address);

    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!colon || slice_end(slice_of(text))[-1] == ']')
        return "the port is missing: expected host:port";
    if (!number_parse(slice_of(colon + 1), UINT16_MAX, &port) || port == 0)
        return "the port must be a number from 1 to 65535";
    struct slice host = slice_between(text, colon);
    if (host.length >= 2 && text[0] == '[' && colon[-1] == ']')
        host = slice_between(text + 1, colon - 1);
    if (host.length == 0)
        return "the host is missing: expected host:port";
    if (host.length >= sizeof address->host)
        return "a host name may be at most 255 bytes long";
    slice_write(address->host, host);
    address->port = (uint16_t)port;
    return check_host(address);
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    if (address->port == 0)
        snprintf(out.text, sizeof out.text, "%s", address->host);
    else if (strchr(address->host, ':'))
        snprintf(out.text, sizeof out.text, "[%s]:%u", address->host, address->port);
    else
        snprintf(out.text, sizeof out.text, "%s:%u", address->host, address->port);
    return out;
}

bool address_equals(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

static int look_up(const struct address *address, int flags, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){0};
    if (address->port == 0) {
        endpoint->length = sizeof endpoint->local;
        endpoint->local.sun_family = AF_UNIX;
        slice_write(endpoint->local.sun_path, slice_of(address->host));
        return 0;
    }
    char port[NUMBER_TEXT_MAX + 1] = "";
    number_write(port, address->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV}, *answers;
    int error = getaddrinfo(address->host, port, &hints, &answers);
    if (error != 0)
        return error;
    for (struct addrinfo *answer = answers; answer; answer = answer->ai_next) {
        struct endpoint candidate = endpoint_of(answer->ai_addr, answer->ai_addrlen);
        if (endpoint->length == 0 || endpoint_compare(&candidate, endpoint) < 0)
            *endpoint = candidate;
    }
    freeaddrinfo(answers);
    return 0;
}

bool address_literal(const struct address *address, struct endpoint *endpoint)
{
    return look_up(address, AI_NUMERICHOST, endpoint) == 0;
}

const char *address_resolve(const struct address *address, struct endpoint *endpoint)
{
    int error = look_up(address, 0, endpoint);
    return error == 0 ? NULL : gai_strerror(error);
}

struct endpoint endpoint_of(const struct sockaddr *socket_address, socklen_t length)
{
    struct endpoint endpoint = {.length = MIN(length, sizeof endpoint.local)};
    memcpy(&endpoint.local, socket_address, endpoint.length);
    return endpoint;
}

struct address endpoint_address(const struct endpoint *endpoint)
{
    struct address address = {0};
    if (endpoint->any.sa_family == AF_UNIX)
        memcpy(address.host, endpoint->local.sun_path, sizeof endpoint->local.sun_path);
    else if (!getnameinfo(&endpoint->any, endpoint->length, address.host, sizeof address.host, NULL, 0,
                          NI_NUMERICHOST))
        address.port = ntohs(endpoint->ipv4.sin_port); /* both families keep it in the same place */
    return address;
}

int endpoint_compare(const struct endpoint *a, const struct endpoint *b)
{
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(&a->local, &b->local, a->length);
}

#include "config/syntax.h"

#include "base/number.h"

#include <stdio.h>
#include <stdlib.h>

#define SPACES " \t\r\n"

char *syntax_trim(char *text)
{
    text += strspn(text, SPACES);
    for (size_t length = strlen(text); length > 0 && strchr(SPACES, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Cuts the last word off trimmed text and returns it, or NULL if there is only one. */
static char *cut_last_word(char *text)
{
    char *word = text + strlen(text);
    while (word > text && !strchr(SPACES, word[-1]))
        word--;
    if (word == text)
        return NULL;
    word[-1] = '\0';
    syntax_trim(text);
    return word;
}

static bool take_prefix(char **text, const char *prefix)
{
    if (strncasecmp(*text, prefix, strlen(prefix)) != 0)
        return false;
    *text += strlen(prefix);
    return true;
}

static const char *parse_address(const char *text, struct address *address)
{
    if (text[0] == '-')
        return "a host may not start with '-'";
    if (text[0] != '/' && strstr(text, "://"))
        return "expected host:port or /path, with no scheme in front";
    if (text[0] != '/' && strchr(text, '$'))
        return "expected host:port, and variables are not expanded";
    return address_parse(text, address);
}

/* The last field is a weight whenever what precedes it is a whole address. For an IPv6 address with
 * no brackets, that is how twemproxy reads it. */
static const char *parse_weighted(char *text, struct placement_member *member)
{
    char *colon = strrchr(text, ':');
    if (!colon || (text[0] == '/' && strchr(colon, '/')))
        return parse_address(text, &member->address);

    *colon = '\0';
    const char *wrong = parse_address(text, &member->address);
    const char *port = strrchr(text, ':');
    bool one_colon_left = port && port == strchr(text, ':') && port != text;
    bool has_weight = !wrong || text[0] == '/' || strstr(text, "]:") || (one_colon_left && port[1]);
    *colon = ':';
    if (!has_weight)
        return parse_address(text, &member->address);
    if (wrong)
        return wrong;

    uint64_t weight;
    if (!number_parse(slice_of(colon + 1), INT32_MAX, &weight) || weight == 0)
        return "the weight must be a whole number from 1 to 2147483647";
    member->weight = (uint32_t)weight;
    return NULL;
}

static const char *parse_service(const char *name, struct address *address)
{
    if (strchr(name, ':'))
        return "dnssrv+NAME takes no port or weight: the records give them";
    char with_port[ADDRESS_TEXT_SIZE];
    snprintf(with_port, sizeof with_port, "%.*s:1", ADDRESS_HOST_SIZE, name);
    const char *wrong = parse_address(with_port, address);
    address->port = 0;
    return wrong;
}

const char *syntax_parse_server(char *text, struct server_config *server)
{
    text = syntax_trim(text);
    const char *name = cut_last_word(text);
    if (text[0] != '/' && strpbrk(text, SPACES))
        return "expected host:port[:weight] [name], with no space in the address or the name";
    if (name && (name[0] == ':' || text[strlen(text) - 1] == ','))
        return "expected host:port[:weight] [name], and one server to an entry";
    if (name)
        server->member.name = name;

    if (take_prefix(&text, "dnssrv+"))
        server->discovery = DISCOVERY_DNS_SRV;
    else if (take_prefix(&text, "dnssrvnoa+"))
        server->discovery = DISCOVERY_DNS_SRV_NO_A;
    else if (take_prefix(&text, "elasticache+"))
        server->discovery = DISCOVERY_ELASTICACHE;
    else if (take_prefix(&text, "dns+"))
        server->discovery = DISCOVERY_DNS;
    if (server->discovery != DISCOVERY_NONE && (text[0] == '/' || text[0] == '\0'))
        return "expected a DNS name after the '+'";
    if (server->discovery == DISCOVERY_DNS_SRV ||
        (server->discovery == DISCOVERY_DNS_SRV_NO_A && !strchr(text, ':')))
        return parse_service(text, &server->member.address);
    return parse_weighted(text, &server->member);
}

const char *syntax_parse_listen(char *text, struct address *address, uint32_t *mode)
{
    text = syntax_trim(text);
    const char *permissions = text[0] == '/' ? cut_last_word(text) : NULL;
    if (permissions) {
        unsigned long bits = strtoul(permissions, NULL, 8);
        if (permissions[strspn(permissions, "01234567")] || bits > 0777)
            return "a socket's permissions must be octal and at most 0777, as in \"/run/mcring.sock 0660\"";
        *mode = (uint32_t)bits;
    }
    if (text[0] && !text[strspn(text, "0123456789")])
        return "the host is missing: expected host:port";
    return parse_address(text, address);
}

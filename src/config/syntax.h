/* The one-line forms of a server and of a listener. Each function returns NULL, or what is wrong
 * with the text. The text is cut up in place, and a server's name points into it. */
#pragma once

#include "config/config.h"

enum { SYNTAX_NAME_MAX = 255 };

/* Leaves the weight and the name as they are where the text gives none. */
MUST_CHECK const char *syntax_parse_server(char *text, struct server_config *server);
MUST_CHECK const char *syntax_parse_listen(char *text, struct address *address, uint32_t *mode);

/* Drops the white space around the text. */
char *syntax_trim(char *text);

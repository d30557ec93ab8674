/* The status page: page.html, page.css and page.js, joined into one document when the program is built. */
#pragma once

extern const char page_html[];

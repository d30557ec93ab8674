#include "admin/page.h"

__asm__(".pushsection .rodata\n"
        ".global page_html\n"
        "page_html:\n"
        ".incbin \"src/admin/page.html\"\n"
        ".ascii \"<style>\"\n"
        ".incbin \"src/admin/page.css\"\n"
        ".ascii \"</style><script>\"\n"
        ".incbin \"src/admin/page.js\"\n"
        ".asciz \"</script>\"\n"
        ".popsection\n");

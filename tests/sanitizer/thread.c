/* Linked into the programs that run under ThreadSanitizer. The runtime of GCC 12 makes a thread's record of
 * pending signals during its first blocking call, and loses a signal that arrives just then. That call would
 * be the proxy's first wait for events, which is when a test that has read "is ready" sends its signal. */
#include <poll.h>
#include <stddef.h>

__attribute__((constructor)) static void make_the_first_blocking_call(void)
{
    poll(NULL, 0, 0);
}

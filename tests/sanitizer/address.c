/* Linked into the programs that run under AddressSanitizer, in place of the C library's function. A socket
 * must leave the event loop before it is closed, because another thread can be given its number at once.
 * libevent forgives the other order in silence. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
    int result = (int)syscall(SYS_epoll_ctl, epfd, op, fd, event);
    if (result < 0 && errno == EBADF) {
        fprintf(stderr, "descriptor %d was closed while the event loop still watched it\n", fd);
        abort();
    }
    return result;
}

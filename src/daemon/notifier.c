#include "daemon/notifier.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define RETRY_INTERVAL (20 * MILLISECOND)

enum { NOTICE_MAX = 256, KEPT_MAX = 4096 };

struct notice {
    STAILQ_ENTRY(notice) in_queue;
    int descriptor;
    char text[NOTICE_MAX];
};

static struct {
    int socket;
    struct sockaddr_un manager;
    socklen_t manager_length;
    struct event *retry; /* NULL if there is no manager */
    STAILQ_HEAD(, notice) kept;
    size_t kept_count;
} notifier;

/* Returns 0, or the error. */
static int transmit(struct notice *notice)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_name = &notifier.manager,
                             .msg_namelen = notifier.manager_length,
                             .msg_iov = &(struct iovec){notice->text, strlen(notice->text)},
                             .msg_iovlen = 1};
    if (notice->descriptor >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &notice->descriptor, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(notifier.socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

static void remove_oldest(void)
{
    struct notice *notice = STAILQ_FIRST(&notifier.kept);
    STAILQ_REMOVE_HEAD(&notifier.kept, in_queue);
    notifier.kept_count--;
    if (notice->descriptor >= 0)
        close(notice->descriptor);
    free(notice);
}

static void on_retry(int unused, short events, void *context)
{
    (void)unused, (void)events, (void)context;
    while (notifier_is_behind() && transmit(STAILQ_FIRST(&notifier.kept)) != EAGAIN)
        remove_oldest();
    if (!notifier_is_behind())
        event_del(notifier.retry);
}

static bool keep(struct notice notice)
{
    if (notifier.kept_count == KEPT_MAX) {
        log_warning("systemd is not reading its notices, so one is dropped");
        return false;
    }
    if (notice.descriptor >= 0 && (notice.descriptor = fcntl(notice.descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        return false;
    struct notice *copy = memcpy(memory_allocate(sizeof notice), &notice, sizeof notice);
    STAILQ_INSERT_TAIL(&notifier.kept, copy, in_queue);
    struct timeval interval = clock_timeval(RETRY_INTERVAL);
    if (notifier.kept_count++ == 0)
        event_add(notifier.retry, &interval);
    return true;
}

bool notifier_send(int descriptor, const char *format, ...)
{
    if (!notifier.retry)
        return false;
    struct notice notice = {.descriptor = descriptor};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice.text, sizeof notice.text, format, arguments);
    va_end(arguments);
    int error = notifier_is_behind() ? EAGAIN : transmit(&notice);
    return error == 0 || (error == EAGAIN && keep(notice));
}

bool notifier_is_behind(void)
{
    return !STAILQ_EMPTY(&notifier.kept);
}

void notifier_start(struct event_base *base)
{
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || (path[0] != '/' && path[0] != '@') || strlen(path) >= sizeof notifier.manager.sun_path)
        return;
    notifier.manager.sun_family = AF_UNIX;
    memcpy(notifier.manager.sun_path, path, strlen(path));
    if (path[0] == '@') /* an abstract address */
        notifier.manager.sun_path[0] = '\0';
    notifier.manager_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
    notifier.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    notifier.retry = event_new(base, -1, EV_PERSIST, on_retry, NULL);
    STAILQ_INIT(&notifier.kept);
}

void notifier_free(void)
{
    if (!notifier.retry)
        return;
    while (notifier_is_behind())
        remove_oldest();
    event_free(notifier.retry);
    notifier.retry = NULL;
    close(notifier.socket);
}

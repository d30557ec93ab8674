#include "base/thread.h"

#include "base/macros.h"

#include <signal.h>

pthread_t thread_start(const char *name, void *(*run)(void *context), void *context)
{
    sigset_t all, former;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    INVARIANT(pthread_create(&thread, NULL, run, context) == 0);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    pthread_setname_np(thread, name);
    return thread;
}

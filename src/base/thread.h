/* Threads besides the first. They start with all signals blocked, so that none interrupts them. */
#pragma once

#include <pthread.h>

pthread_t thread_start(const char *name, void *(*run)(void *context), void *context);

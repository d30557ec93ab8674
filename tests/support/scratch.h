/* What one test owns until it ends: memory, a folder, ports and things to undo. Only the test's own
 * thread may call these. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <stdarg.h>

/* Calls `undo` when the test has passed, latest first. */
void scratch_defer(void (*undo)(void *), void *subject);
void *scratch_zeroed(size_t size);

char *text(const char *format, ...) PRINTF_LIKE(1, 2);
char *text_of(struct slice bytes);
char *text_repeat(const char *piece, size_t count);
/* The start of the bytes, escaped for a failure message. */
char *text_shown(struct slice bytes);
unsigned text_count(const char *haystack, const char *needle);

/* Declares `name` as the text that a variadic function's `format` and arguments make. */
#define FORMATTED(name, format)              \
    va_list arguments;                       \
    va_start(arguments, format);             \
    char *name = text_va(format, arguments); \
    va_end(arguments)
char *text_va(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

char *scratch_path(const char *name);
/* Replaces the file in one step, and returns its path. */
char *scratch_write(const char *name, const char *content);
char *file_read(const char *path);

/* A TCP port that the kernel gives to nobody else, even while nothing listens on it. A program that
 * sets SO_REUSEADDR can listen on it at any local address. */
int scratch_port(void);
/* "127.0.0.1:PORT", with such a port. */
char *scratch_address(void);

/* The fixtures behind harness_case(). */
void scratch_begin_case(void);
void scratch_end_case(void);
void scratch_begin_test(void);
void scratch_end_test(void);

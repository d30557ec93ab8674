/* The few macros that every layer uses. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

/* Unlike the system's, these evaluate each argument once. */
#undef MIN
#undef MAX
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, beats, b, unique) CHOOSE_NAMED(a, beats, b, unique)
#define CHOOSE_NAMED(a, beats, b, unique)                                    \
    __extension__({                                                          \
        __typeof__((a) + (b)) first##unique = (a), second##unique = (b);     \
        first##unique beats second##unique ? first##unique : second##unique; \
    })

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first_argument) \
    __attribute__((format(printf, format_index, first_argument)))

#define CACHE_LINE 64

/* For what only a bug can make false, never for bad input. It stays on in release builds. */
#define INVARIANT(condition) \
    (__builtin_expect(!!(condition), 1) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))

_Noreturn void invariant_broken(const char *condition, const char *file, int line);

/* For loops that the compiler is to vectorise, which on x86 takes AVX2. The loader picks the variant, before
 * ThreadSanitizer is ready for it. */
#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

#include "support/scratch.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#include <check.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHOWN_BYTES = 300, SHOWN_LOG_BYTES = 8000, OPEN_FOLDERS = 16 };

struct deferred {
    void (*undo)(void *);
    void *subject;
    struct deferred *next;
};

static struct deferred *deferred;
static char *case_folder, *test_folder;

void scratch_defer(void (*undo)(void *), void *subject)
{
    struct deferred *entry = memory_allocate(sizeof *entry);
    *entry = (struct deferred){undo, subject, deferred};
    deferred = entry;
}

void *scratch_zeroed(size_t size)
{
    void *memory = memory_zeroed(1, size);
    scratch_defer(free, memory);
    return memory;
}

char *text_va(const char *format, va_list arguments)
{
    char *result = NULL;
    INVARIANT(vasprintf(&result, format, arguments) >= 0);
    scratch_defer(free, result);
    return result;
}

char *text(const char *format, ...)
{
    FORMATTED(result, format);
    return result;
}

char *text_of(struct slice bytes)
{
    return memcpy(scratch_zeroed(bytes.length + 1), bytes.data, bytes.length);
}

char *text_repeat(const char *piece, size_t count)
{
    struct slice bytes = slice_of(piece);
    char *result = scratch_zeroed(bytes.length * count + 1);
    size_t total = bytes.length * count;
    if (total > 0)
        slice_write(result, bytes);
    for (size_t filled = bytes.length; filled < total; filled *= 2)
        memcpy(result + filled, result, MIN(filled, total - filled));
    return result;
}

char *text_shown(struct slice bytes)
{
    bytes.length = MIN(bytes.length, SHOWN_BYTES);
    return text_escape(scratch_zeroed(TEXT_ESCAPED_SIZE(bytes.length)), bytes);
}

unsigned text_count(const char *haystack, const char *needle)
{
    unsigned count = 0;
    for (const char *at = haystack; (at = strstr(at, needle)); at += strlen(needle))
        count++;
    return count;
}

char *scratch_path(const char *name)
{
    return text("%s/%s", test_folder, name);
}

char *scratch_write(const char *name, const char *content)
{
    char *path = scratch_path(name), *draft = text("%s.new", path);
    FILE *file = fopen(draft, "we");
    ck_assert_msg(file && fputs(content, file) >= 0 && fclose(file) == 0 && rename(draft, path) == 0,
                  "cannot write %s: %s", path, strerror(errno));
    return path;
}

char *file_read(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ck_assert_msg(file >= 0, "cannot read %s: %s", path, strerror(errno));
    struct buffer content = {0};
    for (ssize_t count; (count = read(file, buffer_reserve(&content, BUFSIZ), BUFSIZ)) > 0;)
        content.end += (size_t)count;
    close(file);
    char *result = text_of(buffer_bytes(&content));
    buffer_free(&content);
    return result;
}

/* The socket stays bound, and never listens, until the test's process ends. */
int scratch_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(holder, (struct sockaddr *)&address, length), 0);
    ck_assert_int_eq(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    ck_assert_int_eq(getsockname(holder, (struct sockaddr *)&address, &length), 0);
    return ntohs(address.sin_port);
}

char *scratch_address(void)
{
    return text("127.0.0.1:%d", scratch_port());
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int show_and_remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    const char *extension = strrchr(path, '.');
    FILE *log = strcmp(extension, ".log") == 0 && status->st_size > 0 ? fopen(path, "re") : NULL;
    if (log) {
        char tail[SHOWN_LOG_BYTES];
        fseek(log, MAX(status->st_size - SHOWN_LOG_BYTES, 0), SEEK_SET);
        int length = (int)fread(tail, 1, sizeof tail, log);
        printf("---- %s\n%.*s", path + strlen(case_folder) + 1, length, tail);
        fclose(log);
    }
    return remove_entry(path, status, kind, place);
}

void scratch_begin_case(void)
{
    /* Always under /tmp, since a Unix socket's path must be short. */
    case_folder = memory_copy_string("/tmp/mcring-test.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(case_folder));
}

/* A test that passed has removed its folder, so the logs that remain are those of failures. */
void scratch_end_case(void)
{
    nftw(case_folder, show_and_remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    fflush(stdout);
    free(case_folder);
}

void scratch_begin_test(void)
{
    test_folder = text("%s/test-XXXXXX", case_folder);
    ck_assert_ptr_nonnull(mkdtemp(test_folder));
}

void scratch_end_test(void)
{
    char *folder = memory_copy_string(test_folder);
    while (deferred) {
        struct deferred entry = *deferred;
        free(deferred);
        deferred = entry.next;
        entry.undo(entry.subject);
    }
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

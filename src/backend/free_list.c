#include "backend/free_list.h"

enum {
    SCRATCH_READ = 1 << 20, /* so that large replies seldom straddle two reads */
    ANNOUNCED_READ = 256 << 10,
    SMALL_LEFTOVERS = 4 << 10,
    LEAST_READ = 16 << 10,
};

void free_list_lend_buffer(struct worker *worker, struct buffer *buffer)
{
    char *memory = worker->free_buffer_count > 0 ? worker->free_buffers[--worker->free_buffer_count]
                                                 : memory_allocate(OUTPUT_BUFFER_SIZE);
    *buffer = (struct buffer){.memory = memory, .capacity = OUTPUT_BUFFER_SIZE};
}

void free_list_return_buffer(struct worker *worker, struct buffer *buffer)
{
    if (buffer->capacity == OUTPUT_BUFFER_SIZE && worker->free_buffer_count < FREE_BUFFERS_MAX) {
        worker->free_buffers[worker->free_buffer_count++] = buffer->memory;
        buffer->memory = NULL;
    }
    buffer_free(buffer);
}

struct buffer *free_list_receive(struct worker *worker, struct stream *stream, struct buffer *kept,
                                 size_t needed, ssize_t *result)
{
    size_t length = buffer_length(kept);
    if (length > SMALL_LEFTOVERS) {
        /* Room follows what has really come, since a length is easily announced. */
        size_t missing = needed > length ? needed - length : 0;
        *result = stream_receive(stream, kept, MIN(missing, MAX(length, ANNOUNCED_READ)) + LEAST_READ);
        return kept;
    }
    if (length > 0) {
        buffer_append(&worker->scratch, buffer_bytes(kept));
        buffer_consume(kept, length);
    }
    *result = stream_receive(stream, &worker->scratch, SCRATCH_READ);
    return &worker->scratch;
}

void free_list_keep(struct buffer *input, struct buffer *kept, struct slice rest)
{
    if (input == kept && rest.length > SMALL_LEFTOVERS) {
        buffer_consume(kept, buffer_length(kept) - rest.length);
        return;
    }
    if (input != kept)
        buffer_consume(input, buffer_length(input));
    if (rest.length == 0 && !kept->memory)
        return;
    struct buffer snug = {0};
    if (rest.length > 0)
        buffer_append(&snug, rest);
    buffer_free(kept);
    *kept = snug;
}

void free_list_free(struct worker *worker)
{
    while (worker->free_op_count > 0)
        free(worker->free_ops[--worker->free_op_count]);
    while (worker->free_request_count > 0)
        free(worker->free_requests[--worker->free_request_count]);
    while (worker->free_buffer_count > 0)
        free(worker->free_buffers[--worker->free_buffer_count]);
    buffer_free(&worker->scratch);
    buffer_free(&worker->reworded);
}

#include "backend/deadline.h"

#include "backend/connection.h"
#include "net/socket.h"

/* The kernel may know of progress that the worker has not seen: input that came while the worker was not
 * running, or a large request that is still on its way out. */
static void look_for_progress(struct connection *connection)
{
    uint64_t now = connection->worker->now, end = connection_end_of(connection, 0);
    struct socket_sending sending;
    if (connection->state == CONNECTION_CLOSED || stream_is_ready(&connection->stream))
        deadline_note_progress(&connection->deadline, now);
    else if (socket_is_sending(connection->stream.socket, &sending) && sending.quiet_for < now &&
             (connection->sent <= end || connection->sent < end + sending.unacknowledged))
        deadline_note_progress(&connection->deadline, now - sending.quiet_for);
}

void connections_note_pause(struct worker *worker, uint64_t pause)
{
    struct connection *connection;
    LIST_FOREACH (connection, &worker->connections, in_worker)
        if (!connection_is_idle(connection))
            deadline_note_pause(&connection->deadline, op_queue_first(&connection->ops)->queued_at, pause,
                                worker->now);
}

void connections_time_out(struct worker *worker)
{
    struct connection *connection;
    LIST_FOREACH (connection, &worker->connections, in_worker) {
        if (worker->now >= connection_deadline(connection))
            look_for_progress(connection);
        if (worker->now >= connection_deadline(connection))
            connection_fail(connection, FAILURE_TIMEOUT);
        worker_wake_by(worker, connection_deadline(connection));
    }
}

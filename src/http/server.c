/* The connections, and the one loop that tends them all. No call here waits for a client. */
#include "src/http/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum { MOST_ASKING = MAX_CLIENTS / 2, MOST_ROUNDS = 32 };

#define ASKING_NS (10 * NS_PER_S)
#define REQUEST_BYTES (32 * KIB)

/* ---- Connections ---- */

/* With a reset, so that the kernel too lets go of what was not sent. */
static void cut_off(struct client *client)
{
    const struct linger none = {1, 0};

    setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
    shutdown(client->socket, SHUT_RDWR);
    client->stage = STAGE_CUT;
}

/* Clients that connect and say nothing must not keep out those that will ask. */
static struct client *make_room(struct server *server)
{
    struct client *vacant = NULL, *oldest = NULL;
    int asking = 0;

    for (struct client *client = server->clients; client < end_of(server); client++) {
        vacant = client->stage == STAGE_FREE ? client : vacant;
        asking += client->stage == STAGE_ASKING;
        if (client->stage == STAGE_ASKING && (oldest == NULL || client->due_ns < oldest->due_ns))
            oldest = client;
    }
    if (asking >= MOST_ASKING)
        cut_off(oldest);
    return vacant;
}

static void on_connection(void *server, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode change)
{
    struct client *client = change == MHD_CONNECTION_NOTIFY_STARTED ? make_room(server) : *context;

    *context = client;
    if (client == NULL)
        return;
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        *client = (struct client){
            .stage = STAGE_ASKING,
            .connection = connection,
            .socket =
                MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            .due_ns = now_ns() + ASKING_NS};
    } else {
        pmcsdk_buffer_free(&client->body);
        *client = (struct client){.stage = STAGE_FREE};
    }
}

/* ---- The loop ---- */

static int sleep_ms(struct server *server)
{
    const uint64_t now = now_ns();
    MHD_UNSIGNED_LONG_LONG ms = 0;

    if (MHD_get_timeout(server->daemon, &ms) == MHD_NO)
        ms = UINT64_MAX;
    for (struct client *client = server->clients; client < end_of(server); client++)
        if (client->stage == STAGE_WAITING)
            ms = min_u64(ms, (excess(client->due_ns, now) + NS_PER_MS - 1) / NS_PER_MS);
    return (int)min_u64(ms, (uint64_t)server->endpoint->most_sleep_ms);
}

/* libmicrohttpd does not watch a connection while it is suspended. As in Go, a client that closes
 * its side has given up on its window. Returns whether anything happened. */
static bool await_clients(struct server *server, int timeout_ms)
{
    struct pollfd watched[1 + MAX_CLIENTS] = {
        {MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0}};
    struct client *owners[1 + MAX_CLIENTS];
    nfds_t count = 1;

    for (struct client *client = server->clients; client < end_of(server); client++) {
        if (client->window != NULL) {
            owners[count] = client;
            watched[count++] = (struct pollfd){client->socket, POLLRDHUP, 0};
        }
    }
    if (poll(watched, count, timeout_ms) <= 0)
        return false;
    for (nfds_t i = 1; i < count; i++)
        if (watched[i].revents != 0)
            pmcsdk_http_refuse(server, owners[i], MHD_HTTP_BAD_REQUEST,
                               "the client closed its side before the window ended");
    return true;
}

static void exchange(struct server *server)
{
    int rounds = 0;

    do
        MHD_run(server->daemon);
    while (++rounds < MOST_ROUNDS && await_clients(server, 0));
}

/* The lowest goes first. A window grows while it waits; a scrape is quick and soon times out, but
 * must not starve the reports. */
static uint64_t rank_of(const struct client *client)
{
    return client->window != NULL ? 0
                                  : client->due_ns + (client->route->is_scrape ? 0 : 5 * NS_PER_S);
}

/* One at a time, so that those who come meanwhile are admitted or refused after one rendering. */
static void serve_the_next(struct server *server)
{
    const uint64_t now = now_ns();
    struct client *next = NULL;

    for (struct client *client = server->clients; client < end_of(server); client++) {
        if (client->due_ns > now)
            continue;
        if (client->stage == STAGE_ASKING || client->stage == STAGE_ANSWERED)
            cut_off(client);
        if (client->stage == STAGE_WAITING && (next == NULL || rank_of(client) < rank_of(next)))
            next = client;
    }
    if (next != NULL)
        pmcsdk_http_answer(server, next);
}

/* libmicrohttpd aborts if it is stopped with a connection suspended. */
static void dismiss_the_waiting(struct server *server)
{
    for (struct client *client = server->clients; client < end_of(server); client++) {
        if (client->stage == STAGE_WAITING)
            pmcsdk_http_refuse(server, client, MHD_HTTP_SERVICE_UNAVAILABLE, LEAVING_TEXT);
    }
}

int ENDPOINT_SERVE(const struct endpoint *endpoint)
{
    struct server server = {.endpoint = endpoint};

    errno = 0;
    server.daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, pmcsdk_http_handle, &server,
        MHD_OPTION_LISTEN_SOCKET, endpoint->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CLIENTS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server, MHD_OPTION_END);
    if (server.daemon == NULL)
        return errno != 0 ? -errno : -ENOMEM;
    while (!endpoint->must_leave()) {
        await_clients(&server, sleep_ms(&server));
        exchange(&server);
        serve_the_next(&server);
        exchange(&server);
    }
    server.is_leaving = true;
    dismiss_the_waiting(&server);
    exchange(&server);
    MHD_stop_daemon(server.daemon);
    return 0;
}

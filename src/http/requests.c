/* What each request gets. Headers, defaults and errors follow Go's net/http/pprof. */
#include "src/http/client.h"

#include "src/base/ascii.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PROFILES = 8, MOST_SCRAPES = 8 };

#define MOST_UNSENT_BYTES (64 * MIB)
#define SENDING_NS (60 * NS_PER_S)

/* ---- Answers ---- */

static void settle(struct server *server, struct client *client, unsigned status)
{
    server->endpoint->window_close(client->window);
    if (client->stage == STAGE_WAITING)
        MHD_resume_connection(client->connection);
    client->window = NULL;
    client->status = status;
    client->stage = STAGE_ANSWERED;
    client->due_ns = now_ns() + SENDING_NS;
}

void pmcsdk_http_refuse(struct server *server, struct client *client, unsigned status,
                        const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pmcsdk_buffer_free(&client->body);
    pmcsdk_buffer_printf(&client->body, "%s\n", text);
    client->route = NULL;
    settle(server, client, status);
}

static void refuse_for_failure(struct server *server, struct client *client, int result)
{
    pmcsdk_http_refuse(server, client,
                       result == -ENODATA ? MHD_HTTP_NOT_FOUND : MHD_HTTP_INTERNAL_SERVER_ERROR,
                       "%s", server->endpoint->last_error());
}

static unsigned status_of_failed_window(int result)
{
    return result == -ENOSPC   ? MHD_HTTP_CONFLICT
           : result == -EBUSY  ? MHD_HTTP_SERVICE_UNAVAILABLE
           : result == -ENOMEM ? MHD_HTTP_INTERNAL_SERVER_ERROR
                               : MHD_HTTP_BAD_REQUEST;
}

static int discard(void *unused, const void *data, size_t size)
{
    (void)unused, (void)data, (void)size;
    return 0;
}

static int add_to_body(void *body, const void *data, size_t size)
{
    pmcsdk_buffer_add(body, data, size);
    return ((const struct buffer *)body)->failed ? -ENOMEM : 0;
}

void pmcsdk_http_answer(struct server *server, struct client *client)
{
    const struct endpoint *endpoint = server->endpoint;
    const char *format = client->route->format;
    size_t unsent_bytes = 0;

    for (struct client *other = server->clients; other < end_of(server); other++)
        unsent_bytes += other->body.size;
    if (unsent_bytes > MOST_UNSENT_BYTES && !client->route->is_scrape) {
        pmcsdk_http_refuse(server, client, MHD_HTTP_TOO_MANY_REQUESTS,
                           "other clients have yet to read %zu MiB; try again later",
                           unsent_bytes / MIB);
        return;
    }
    const int result =
        client->window != NULL
            ? endpoint->window_render(client->window, format, add_to_body, &client->body)
            : endpoint->render(format, add_to_body, &client->body);

    if (result != 0)
        refuse_for_failure(server, client, result);
    else
        settle(server, client, MHD_HTTP_OK);
}

static enum MHD_Result send_answer(const struct client *client)
{
    const struct route *route = client->route;
    const char *const headers[][2] = {
        {"Content-Type", route != NULL ? route->content_type : "text/plain; charset=utf-8"},
        {"Content-Disposition", route != NULL ? route->disposition : NULL},
        {"X-Go-Pprof", route == NULL ? "1" : NULL}, /* has pprof show the text of an error */
        {"Allow", client->status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "no-store"},
        {"Connection", "close"},
    };
    struct MHD_Response *response = MHD_create_response_from_buffer(
        client->body.size, client->body.data, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = response != NULL ? MHD_YES : MHD_NO;

    for (size_t i = 0; i < COUNT_OF(headers) && result == MHD_YES; i++)
        if (headers[i][1] != NULL)
            result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = MHD_queue_response(client->connection, client->status, response);
    if (response != NULL)
        MHD_destroy_response(response);
    return result;
}

/* ---- Requests ---- */

/* A web page can point its own name at 127.0.0.1, and then read what we serve. The browser still
 * sends that name, so on loopback we answer only to those that nobody else's DNS can give. */
static bool is_safe_host(const char *host)
{
    char name[INET_ADDRSTRLEN + 1];
    struct in_addr address;

    if (host == NULL || host[0] == '[')
        return true;
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":"), host);
    return pmcsdk_same_word(name, "localhost") || inet_pton(AF_INET, name, &address) == 1;
}

/* Refuses the client if it fails. */
static bool open_window(struct server *server, struct client *client, const struct query *query)
{
    const struct endpoint *endpoint = server->endpoint;
    int result = query->route->may_be_off && query->events == NULL
                     ? endpoint->render(query->route->format, discard, NULL)
                     : 0;

    if (result != 0)
        refuse_for_failure(server, client, result);
    else if ((result = endpoint->window_open(&client->window, query->events, query->hz)) != 0)
        pmcsdk_http_refuse(server, client, status_of_failed_window(result), "%s",
                           endpoint->last_error());
    return result == 0;
}

static void admit(struct server *server, struct client *client, const struct query *query)
{
    const struct route *route = query->route;
    const int most = route->is_scrape ? MOST_SCRAPES : MOST_PROFILES;
    int others = 0;

    for (struct client *other = server->clients; other < end_of(server); other++)
        others += other->route != NULL && other->route->is_scrape == route->is_scrape;
    if (server->is_leaving) {
        pmcsdk_http_refuse(server, client, MHD_HTTP_SERVICE_UNAVAILABLE, LEAVING_TEXT);
    } else if (others >= most) {
        pmcsdk_http_refuse(server, client, MHD_HTTP_TOO_MANY_REQUESTS,
                           "too many requests: %d %s are under way; try again when one has ended",
                           most, route->is_scrape ? "scrapes" : "profiles");
    } else if (query->window_ns == 0 || open_window(server, client, query)) {
        client->route = route;
        client->stage = STAGE_WAITING;
        client->due_ns = now_ns() + query->window_ns;
        MHD_suspend_connection(client->connection);
    }
}

static void consider(struct server *server, struct client *client, const char *path,
                     const char *method)
{
    const char *host = MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND, "Host");
    const struct query query = pmcsdk_http_read_query(client->connection, path);

    if (server->endpoint->is_loopback && !is_safe_host(host))
        pmcsdk_http_refuse(server, client, MHD_HTTP_FORBIDDEN,
                           "on loopback, the Host header must be localhost or a numeric address");
    else if (query.route == NULL)
        pmcsdk_http_refuse(
            server, client, MHD_HTTP_NOT_FOUND,
            "Unknown profile; there are /, /metrics, and /debug/pprof/profile, heap, allocs, "
            "mutex and threads");
    else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        pmcsdk_http_refuse(server, client, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
    else if (query.refusal[0] != '\0')
        pmcsdk_http_refuse(server, client, MHD_HTTP_BAD_REQUEST, "%s", query.refusal);
    else
        admit(server, client, &query);
}

/* Called for the headers, for each piece of a body, at the end, and again after a wait. */
enum MHD_Result pmcsdk_http_handle(void *server, struct MHD_Connection *connection,
                                   const char *path, const char *method, const char *version,
                                   const char *upload, size_t *upload_bytes, void **state)
{
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    (void)version, (void)upload;
    if (client == NULL || client->stage == STAGE_CUT)
        return MHD_NO;
    if (*state == NULL || *upload_bytes != 0) {
        *state = client;
        *upload_bytes = 0;
        return MHD_YES;
    }
    if (client->stage == STAGE_ASKING)
        consider(server, client, path, method);
    return client->stage == STAGE_ANSWERED ? send_answer(client) : MHD_YES;
}

/* A small web shop that profiles itself: send it SIGUSR2 for a report.
 *
 *     bookshop_server [PORT]      GET /books/ID, /bestsellers, /search?q=WORD
 *
 * The header X-Tenant names the customer. It listens on loopback, prints its port, and ends on
 * SIGINT or SIGTERM. */
#include "samples/bookshop/audit.h"
#include "samples/bookshop/catalog.h"
#include "samples/bookshop/session.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <pmcsdk/pmcsdk.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORKER_THREADS = 4 };

static const char books[] = "/books/";
static atomic_ulong requests;

static const char *tenant_of(struct MHD_Connection *connection)
{
    const char *tenant = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "X-Tenant");

    return tenant != NULL ? tenant : "guest";
}

/* The URL without what differs from one request to the next. */
static const char *route_of(const char *url)
{
    if (strncmp(url, books, strlen(books)) == 0)
        return "/books/ID";
    return strcmp(url, "/bestsellers") == 0 || strcmp(url, "/search") == 0 ? url : "unknown";
}

static char *answer(struct MHD_Connection *connection, const char *url)
{
    if (strncmp(url, books, strlen(books)) == 0) {
        PMC_SCOPE("/books");
        return catalog_book(strtol(url + strlen(books), NULL, 10));
    }
    if (strcmp(url, "/bestsellers") == 0) {
        PMC_SCOPE("/bestsellers");
        return catalog_bestsellers();
    }
    if (strcmp(url, "/search") == 0) {
        PMC_SCOPE("/search");
        return catalog_search(MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "q"));
    }
    return NULL;
}

static enum MHD_Result respond(struct MHD_Connection *connection, const char *json)
{
    const char *body = json != NULL ? json : "{\"error\":\"not found\"}";
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);

    if (response == NULL)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    const enum MHD_Result result =
        MHD_queue_response(connection, json != NULL ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result serve(struct MHD_Connection *connection, const char *url)
{
    const char *tenant = tenant_of(connection);
    char id[24];

    (void)snprintf(id, sizeof id, "%lu", ++requests);
    PMC_LABEL("id", id); /* endless values are fine: each slow call keeps its own */
    PMC_LABEL("route", route_of(url));
    PMC_LABEL("tenant", tenant);
    PMC_SCOPE("request");

    audit_record(tenant, url);
    session_visit(tenant, url);
    char *json = answer(connection, url);
    const enum MHD_Result result = respond(connection, json);
    free(json);
    return result;
}

/* Called for the headers, for each piece of a body, and once more at the end. Answering only then
 * keeps the connection open. */
static enum MHD_Result handle_request(void *unused, struct MHD_Connection *connection,
                                      const char *url, const char *method, const char *version,
                                      const char *upload, size_t *upload_bytes, void **state)
{
    (void)unused, (void)method, (void)version, (void)upload;
    if (*state == NULL || *upload_bytes != 0) {
        *state = connection;
        *upload_bytes = 0;
        return MHD_YES;
    }

    return serve(connection, url);
}

int main(int count, char **arguments)
{
    char *rest = "";
    const unsigned long port = count > 1 ? strtoul(arguments[1], &rest, 10) : 0;
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    sigset_t endings;
    int signo = 0;

    if (count > 2 || *rest != '\0' || port > UINT16_MAX) {
        (void)fputs("usage: bookshop_server [PORT]\n", stderr);
        return 2;
    }
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);

    /* A server should run on, whatever becomes of its profiler. */
    if (pmcsdk_start(NULL) != 0)
        (void)fprintf(stderr, "not profiling: %s\n", pmcsdk_last_error());

    struct MHD_Daemon *server =
        catalog_open() && audit_open()
            ? MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ERROR_LOG, (uint16_t)port,
                               NULL, NULL, handle_request, NULL, MHD_OPTION_SOCK_ADDR, &address,
                               MHD_OPTION_THREAD_POOL_SIZE, WORKER_THREADS, MHD_OPTION_END)
            : NULL;
    if (server == NULL) {
        (void)fputs("cannot start the server\n", stderr);
        return 1;
    }
    printf("%u\n", MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
    (void)fflush(stdout);

    sigwait(&endings, &signo);
    MHD_stop_daemon(server);
    audit_close();
    catalog_close();
    return 0;
}

/* Between server.c, which tends the connections, and requests.c, which answers on them. */
#pragma once

#include "src/base/buffer.h"
#include "src/http/query.h"
#include "src/settings/endpoint.h"

#include <microhttpd.h>
#include <time.h>

enum { MAX_CLIENTS = 64 };

/* A connection serves one request. */
enum stage {
    STAGE_FREE,
    STAGE_ASKING,
    STAGE_WAITING, /* suspended, until its window ends or its turn comes */
    STAGE_ANSWERED,
    STAGE_CUT, /* until libmicrohttpd notices */
};

struct client {
    enum stage stage;
    struct MHD_Connection *connection;
    int socket;
    uint64_t due_ns; /* while it waits, when to answer it; otherwise when to cut it off */

    const struct route *route; /* once it is admitted */
    struct pmcsdk_window *window;
    unsigned status;
    struct buffer body;
};

struct server {
    const struct endpoint *endpoint;
    struct MHD_Daemon *daemon;
    bool is_leaving;
    struct client clients[MAX_CLIENTS];
};

static inline struct client *end_of(struct server *server)
{
    return server->clients + MAX_CLIENTS;
}

static inline uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* libmicrohttpd's MHD_AccessHandlerCallback. */
enum MHD_Result pmcsdk_http_handle(void *server, struct MHD_Connection *connection,
                                   const char *path, const char *method, const char *version,
                                   const char *upload, size_t *upload_bytes, void **state);

#define LEAVING_TEXT "the profiler has stopped or paused"

/* Either of these ends a client's wait, and frees its window. */
void pmcsdk_http_answer(struct server *server, struct client *client);
void pmcsdk_http_refuse(struct server *server, struct client *client, unsigned status,
                        const char *format, ...) PRINTF_LIKE(4);

/* All that passes between the library and libpmcsdk_http. A change that an older
 * library would not survive needs a new ENDPOINT_SERVE. */
#pragma once

#include <pmcsdk/render.h>
#include <stdbool.h>

#define ENDPOINT_LIBRARY "libpmcsdk_http.so"
#define ENDPOINT_SERVE pmcsdk_http_serve_1

/* By which `pmcsdk record` names the one that belongs to it. */
#define RECORD_ENDPOINT_VARIABLE "PMCSDK_RECORD_HTTP_LIBRARY"

struct endpoint {
    int socket; /* listening; the server closes it */
    bool is_loopback;
    /* The server must ask so often, since no descriptor can reach its table to wake it. */
    bool (*must_leave)(void);
    int most_sleep_ms;

    /* The public calls. A process may have two copies of the library, and these are of the one that
     * runs. */
    int (*render)(const char *format, pmcsdk_sink *sink, void *argument);
    /* It also takes the texts of ?events= and ?hz=, or NULL. */
    int (*window_open)(struct pmcsdk_window **window, const char *events, const char *hz);
    int (*window_render)(struct pmcsdk_window *window, const char *format, pmcsdk_sink *sink,
                         void *argument);
    void (*window_close)(struct pmcsdk_window *window);
    const char *(*last_error)(void);
};

/* Serves on the calling thread, and starts no other. Returns 0 when it must leave, or -errno. */
typedef int endpoint_server(const struct endpoint *endpoint);
__attribute__((visibility("default"))) endpoint_server ENDPOINT_SERVE;

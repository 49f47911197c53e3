/* What a request asks for, by its path, its parameters and its Accept header. */
#pragma once

#include "src/base/util.h"

#include <microhttpd.h>

struct route {
    const char *path; /* NULL for one that only ?format= or Accept leads to */
    const char *format, *content_type;
    const char *disposition;  /* or NULL */
    unsigned default_seconds; /* 0: everything so far */
    bool is_scrape;           /* cheap, never of a window, and not held up by the others' limits */
    bool may_be_off;          /* so it is tried before a client is made to wait */
};

struct query {
    const struct route *route; /* NULL if there is no such path */
    uint64_t window_ns;        /* 0 for everything so far */
    const char *events, *hz;   /* as typed, or NULL; they last as long as the request */
    char refusal[320];         /* "" unless a parameter cannot be honoured */
};

struct query pmcsdk_http_read_query(struct MHD_Connection *connection, const char *path);

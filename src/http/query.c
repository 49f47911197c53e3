#include "src/http/query.h"

#include "src/base/ascii.h"
#include "src/base/parse_units.h"
#include "src/base/utf8.h"

#include <stdio.h>
#include <string.h>

enum { MOST_SECONDS = 300 };

#define TEXT "text/plain; charset=utf-8"
#define BYTES "application/octet-stream"
#define SAVED_AS(name) "attachment; filename=\"" name "\""
#define AS_IN_GO(name) "/debug/pprof/" name, name ".pb.gz", BYTES, SAVED_AS(name)

static const struct route routes[] = {
    {"/", "html", "text/html; charset=utf-8", NULL, 0, false, false},
    {AS_IN_GO("profile"), 30, false, false},
    {AS_IN_GO("heap"), 0, false, true},
    {AS_IN_GO("allocs"), 0, false, true},
    {AS_IN_GO("mutex"), 0, false, true},
    {"/debug/pprof/threads", "threads", TEXT, NULL, 0, false, false},
    {"/metrics", "metrics", "text/plain; version=0.0.4; charset=utf-8", NULL, 0, true, false},
    {NULL, "openmetrics", "application/openmetrics-text; version=1.0.0; charset=utf-8", NULL, 0,
     true, false},
    {NULL, "txt", TEXT, NULL, 0, false, false},
    {NULL, "folded", TEXT, NULL, 0, false, false},
    {NULL, "json", "application/json", NULL, 0, false, false},
    {NULL, "trace.json", "application/json", NULL, 0, false, false},
    {NULL, "pb.gz", BYTES, SAVED_AS("pmcsdk.pb.gz"), 0, false, false},
    {NULL, "pmclog", BYTES, SAVED_AS("pmcsdk.pmclog"), 0, false, false},
};

static const struct route *route_for_path(const char *path)
{
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (route->path != NULL && strcmp(path, route->path) == 0)
            return route;
    return NULL;
}

static const struct route *route_for_format(const char *format)
{
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (pmcsdk_same_word(format + (format[0] == '.'), route->format))
            return route;
    return NULL;
}

struct reading {
    struct query query;
    bool takes_format;
};

/* These return NULL, or why the value cannot be honoured. */

static const char *read_seconds(struct query *query, const char *value)
{
    static const struct unit seconds = {"", NS_PER_S};

    if ((!pmcsdk_parse_amount(value, &seconds, 1, &query->window_ns) &&
         !pmcsdk_parse_duration(value, &query->window_ns)) ||
        query->window_ns > MOST_SECONDS * NS_PER_S)
        return "expected a time such as 10, 1.5 or 500ms, within the limit of 300 seconds";
    return NULL;
}

static const char *read_format(struct query *query, const char *value)
{
    const struct route *route = route_for_format(value);

    query->route = route != NULL ? route : query->route;
    return route != NULL ? NULL
                         : "expected html, txt, json, folded, pb.gz, pmclog, trace.json, threads, "
                           "metrics or openmetrics";
}

static const char *keep_text(const char **text, const char *value)
{
    if (value[0] == '\0')
        return NULL;
    const bool is_repeated = *text != NULL && strcmp(*text, value) != 0;

    *text = value;
    return is_repeated ? "it is given twice; put commas between events" : NULL;
}

/* Go's clients ask for a collection first, and say whether they want text. */
static bool is_met_anyway(const struct route *route, const char *key, const char *value)
{
    return strcmp(key, "gc") == 0 ||
           (strcmp(key, "debug") == 0 &&
            (strcmp(value, "0") == 0 || strcmp(route->content_type, TEXT) == 0));
}

static enum MHD_Result read_parameter(void *argument, enum MHD_ValueKind kind, const char *key,
                                      const char *value)
{
    struct reading *reading = argument;
    struct query *query = &reading->query;
    const char *cause =
        "there is no such parameter; there are seconds, events, hz, and format on /";
    char quoted[100], raw[sizeof quoted];

    (void)kind;
    value = value != NULL ? value + strspn(value, " ") : "";
    if (strcmp(key, "seconds") == 0)
        cause = value[0] != '\0' ? read_seconds(query, value) : NULL;
    else if (strcmp(key, "format") == 0 && reading->takes_format)
        cause = value[0] != '\0' ? read_format(query, value) : NULL;
    else if (strcmp(key, "events") == 0 || strcmp(key, "hz") == 0)
        cause = keep_text(key[0] == 'e' ? &query->events : &query->hz, value);
    else if (key[0] == '\0' || is_met_anyway(query->route, key, value))
        cause = NULL;
    if (cause == NULL)
        return MHD_YES;
    (void)snprintf(raw, sizeof raw, "%s=%s", key, value);
    pmcsdk_utf8_escape(quoted, sizeof quoted, raw, ESCAPE_CONTROLS);
    (void)snprintf(query->refusal, sizeof query->refusal, "'%s' is refused: %s", quoted, cause);
    return MHD_NO;
}

struct query pmcsdk_http_read_query(struct MHD_Connection *connection, const char *path)
{
    const char *accepted = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Accept");
    struct reading reading = {{.route = route_for_path(path)}, strcmp(path, "/") == 0};
    struct query *query = &reading.query;

    if (query->route == NULL)
        return *query;
    if (query->route->is_scrape && accepted != NULL &&
        pmcsdk_find_word(accepted, "application/openmetrics-text") != NULL)
        query->route = route_for_format("openmetrics");
    const unsigned default_seconds = query->route->default_seconds;

    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, read_parameter, &reading);
    if (query->route->is_scrape && query->window_ns != 0 && query->refusal[0] == '\0')
        (void)snprintf(query->refusal, sizeof query->refusal,
                       "'seconds' is refused: metrics count from the start, and have no window");
    if (query->window_ns == 0)
        query->window_ns = default_seconds * NS_PER_S;
    if (query->window_ns == 0 && (query->events != NULL || query->hz != NULL) &&
        query->refusal[0] == '\0')
        (void)snprintf(query->refusal, sizeof query->refusal,
                       "'%s' is refused: it holds for a window, so give 'seconds' too",
                       query->events != NULL ? "events" : "hz");
    return *query;
}

#include "src/export/formats.h"

#include "src/base/ascii.h"
#include "src/export/html/html.h"

#include <errno.h>
#include <string.h>

/* clang-format off */
static const struct format formats[] = {
    {".txt", pmcsdk_render_text, true, false},
    {".html", pmcsdk_render_html, true, true},
    {".trace.json", pmcsdk_render_trace, false, true}, /* before .json, which it ends with */
    {".json", pmcsdk_render_json, true, false},
    {".folded", pmcsdk_render_folded, false, false},
    {".pb.gz", pmcsdk_render_pprof, false, false},
    {".pmclog", pmcsdk_render_log, true, false},
};
/* clang-format on */

/* Such as "a.txt;b.json", which is surely not meant as one file's name. */
static bool looks_like_a_list(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *found = pmcsdk_find_word(path, formats[i].extension);

        if (found != NULL && strspn(found + strlen(formats[i].extension), ";: \t\r\n") != 0)
            return true;
    }
    return false;
}

const struct format *pmcsdk_format_at_end(const char *path, size_t length)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        const size_t tail = strlen(format->extension);

        if (length >= tail && pmcsdk_same_start(path + length - tail, format->extension, tail))
            return format;
    }
    return length == 1 && path[0] == '-' ? &formats[0] : NULL;
}

const struct format *pmcsdk_format_named(const char *name)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (pmcsdk_same_word(name + (name[0] == '.'), format->extension + 1))
            return format;
    return NULL;
}

const struct format *pmcsdk_format_of(const char *path, struct error *error)
{
    const struct format *format = pmcsdk_format_at_end(path, strlen(path));

    if (looks_like_a_list(path)) {
        pmcsdk_fail(error, EINVAL, "'%.400s' looks like several paths; put commas between them",
                    path);
        return NULL;
    }
    if (format == NULL)
        pmcsdk_fail(error, EINVAL,
                    "'%.400s' has no known extension; use .txt, .html, .json, .folded, .pb.gz, "
                    ".pmclog or .trace.json, or '-' for text",
                    path);
    return format;
}

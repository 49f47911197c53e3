#include "src/export/formats.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static const struct format formats[] = {
    {".txt", pmcsdk_render_text},
    {".trace.json", NULL}, /* names a timeline, so it must not be taken for .json */
    {".json", pmcsdk_render_json},
    {".folded", pmcsdk_render_folded},
    {".pb.gz", pmcsdk_render_pprof},
};

/* Such as "a.txt;b.json", which is surely not meant as one file's name. */
static bool looks_like_a_list(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *found = strcasestr(path, formats[i].extension);

        if (found != NULL && strspn(found + strlen(formats[i].extension), ";: \t\r\n") != 0)
            return true;
    }
    return false;
}

const struct format *pmcsdk_format_of(const char *path, struct error *error)
{
    const size_t length = strlen(path);

    if (strcmp(path, "-") == 0)
        return &formats[0];
    if (looks_like_a_list(path)) {
        pmcsdk_fail(error, EINVAL, "'%.400s' looks like several paths; put commas between them",
                    path);
        return NULL;
    }
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        const size_t tail = strlen(format->extension);

        if (length >= tail && strcasecmp(path + length - tail, format->extension) == 0) {
            if (format->render != NULL)
                return format;
            break;
        }
    }
    pmcsdk_fail(error, EINVAL,
                "'%.400s' has no known extension; use .txt, .json, .folded or .pb.gz, or '-' for "
                "text on stderr",
                path);
    return NULL;
}

/* The output formats. Each is a function of a profile, and appends to `out`. It has failed if
 * either `scratch` or `out` has. */
#pragma once

#include "src/base/arena.h"
#include "src/base/buffer.h"
#include "src/base/error.h"
#include "src/profile/profile.h"

typedef void renderer(const struct profile *profile, struct arena *scratch, struct buffer *out);

renderer pmcsdk_render_text, pmcsdk_render_json, pmcsdk_render_folded, pmcsdk_render_pprof;

struct format {
    const char *extension;
    renderer *render;
};

/* By the extension, in any letter case; "-" is text. NULL, with `error` set, if there is none. */
const struct format *pmcsdk_format_of(const char *path, struct error *error);

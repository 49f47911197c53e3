/* A comparison for people, for programs and for a browser. */
#pragma once

#include "src/analysis/diff.h"
#include "src/base/buffer.h"

/* A failure to allocate shows in `scratch` or `out`. */
typedef void diff_renderer(const struct comparison *comparison, struct arena *scratch,
                           struct buffer *out);

diff_renderer pmcsdk_render_diff_text, pmcsdk_render_diff_json, pmcsdk_render_diff_html;

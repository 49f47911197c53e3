/* The reports for a browser: one file, which needs no network. docs/cpu.md describes them. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/arena.h"
#include "src/base/buffer.h"

/* A failure to allocate shows in `scratch` or `out`. */
void pmcsdk_render_html(const struct profile *profile, struct arena *scratch, struct buffer *out);

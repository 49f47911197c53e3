/* A function's source, with each line's share of an event. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/arena.h"
#include "src/base/buffer.h"

/* Of all the profile's listings. */
void pmcsdk_render_annotated(const struct profile *profile, uint32_t event, struct arena *scratch,
                             struct buffer *out);

/* Its own name, without its scope, its template arguments and its parameters. */
void pmcsdk_function_stem(const char *name, char *stem, size_t size);

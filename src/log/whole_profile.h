/* A finished profile as a log, which holds its totals and no times. */
#pragma once

#include "src/base/arena.h"
#include "src/base/buffer.h"
#include "src/profile/profile.h"

void pmcsdk_render_log(const struct profile *profile, struct arena *scratch, struct buffer *out);

/* Prometheus's text format, and OpenMetrics. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/buffer.h"
#include "src/base/table.h"

enum { MAX_METRIC_SCOPES = 256 };

/* What earlier scrapes of one profile were told. All zeros is nothing. It must not move afterwards.
 *
 * Prometheus takes a counter that falls for one that began again at zero, and would draw its whole
 * value as a spike. A scaled count is an estimate that can fall a little, so each series is held
 * at its highest. Only those of a scope that was folded at the memory cap do begin again. */
struct metrics_history {
    struct arena arena;
    struct table scopes;  /* the labels that have series of their own -> their calls */
    struct table highest; /* the hash of a series' name and labels -> uint64_t */
};

void pmcsdk_metrics_forget(struct metrics_history *history);

/* What a profile does not know. */
struct profiler_health {
    uint64_t memory_bytes, memory_limit_bytes;
    uint64_t warnings;
};

enum metrics_dialect { PROMETHEUS_TEXT, OPENMETRICS };

/* It has failed if either `scratch` or `out` has. */
void pmcsdk_render_metrics(const struct profile *profile, const struct profiler_health *health,
                           enum metrics_dialect dialect, struct metrics_history *history,
                           struct arena *scratch, struct buffer *out);

/* The syntax of Prometheus's text format and of OpenMetrics. A family has series, and a series has
 * labels and a value. Every name gets the prefix "pmcsdk_". */
#pragma once

#include "src/export/metrics.h"

/* Begin with the first three members, and zeros. It has failed if `out` has. */
struct metrics_writer {
    struct buffer *out;
    enum metrics_dialect dialect;
    struct metrics_history *history;

    /* Of the open family. `help` is NULL once its heading is written. */
    const char *name, *type, *help;
    enum value_unit unit;

    /* Of the open series. */
    size_t series_start;
    bool has_labels;
    bool may_fall; /* the caller sets this if a counter has really begun again */
};

/* Begins a family. One that gets no series is left out. */
void pmcsdk_metrics_family(struct metrics_writer *writer, const char *name, const char *type,
                           enum value_unit unit, const char *help);

/* `suffix` follows the family's name, as "_bucket" does. */
void pmcsdk_metrics_begin_series(struct metrics_writer *writer, const char *suffix);

/* `value` is valid UTF-8, with no control character. */
void pmcsdk_metrics_label(struct metrics_writer *writer, const char *key, const char *value);

/* Unless it is a gauge or `may_fall`, the value is at least what earlier scrapes were told. */
void pmcsdk_metrics_end_series(struct metrics_writer *writer, enum value_unit unit, uint64_t value);

/* Gives the series that has just ended an exemplar: one label, a duration and its time. */
void pmcsdk_metrics_exemplar(struct metrics_writer *writer, const char *key, const char *value,
                             uint64_t ns, uint64_t unix_ns);

/* A whole family of one series without labels. */
void pmcsdk_metrics_single(struct metrics_writer *writer, const char *name, const char *type,
                           enum value_unit unit, const char *help, uint64_t value);

/* Appends a number. Nanoseconds become seconds. */
void pmcsdk_metrics_amount(struct buffer *out, enum value_unit unit, uint64_t amount);

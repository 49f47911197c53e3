/* A profile that is made from logs, and writing it out. Failures are said on stderr. */
#pragma once

#include "src/cli/log_input.h"
#include "src/cli/time_bins.h"
#include "src/sinks/deliver.h"

#include <stdio.h>

/* Begin with what is asked, and zeros. It must not move afterwards. */
struct merged {
    struct filter filter;
    struct paths debug_folders;
    bool with_timeline, with_time_axis; /* see prepare_for() */
    bool is_recording; /* the logs are the tool's own, so their names mean nothing to the user */

    struct profile profile;
    bool had_bad_log;
    struct arena arena;
    struct epoch *epoch;
    FILE *moments; /* a temporary file, since there may be more than fit in memory */
    struct time_bins bins;
};

/* Before the logs are read, for each format that will be written. */
void prepare_for(struct merged *merged, const struct format *format);

/* False if there is no profile. There is one if any of the logs could be read. */
bool merge_logs(struct merged *merged, struct paths logs);

/* Of profiles that were made with one filter. Their levels add up. */
bool merge_runs(struct merged *all, const struct merged *runs, size_t count);

bool write_merged(struct merged *merged, const struct format *format, const char *path,
                  stream_writer *write_stream);

void free_merged(struct merged *merged);

stream_writer write_to_stdout, write_to_stderr;

/* Reading log files, plain or gzipped, with progress on a terminal. "-" is the standard input. */
#pragma once

#include "src/base/error.h"
#include "src/log/replay.h"

#include <zlib.h>

struct paths {
    const char *const *paths;
    size_t count;
};

/* Of all the files that a command reads. */
struct progress {
    uint64_t all_bytes, done_bytes;
    uint64_t due_ns; /* of the next line; 0 if there is no terminal */
    bool is_showing;
};

struct progress progress_over(struct paths logs);

struct log_input {
    struct log_reader reader;
    const char *path;
    gzFile file;
    int read_error;
    struct progress *progress; /* may be NULL */
};

/* False, with `error` set, if it cannot be opened. It must not move afterwards. */
bool log_input_open(struct log_input *input, const char *path, struct progress *progress,
                    struct error *error);

enum log_health {
    LOG_IS_SOUND,
    LOG_IS_SHORT, /* as a kill or a copy leaves it, which is no failure */
    LOG_IS_BAD,
};

/* Closes it, and unless it was sound, says in `error` what is wrong. */
enum log_health log_input_close(struct log_input *input, const struct replay_outcome *outcome,
                                struct error *error);

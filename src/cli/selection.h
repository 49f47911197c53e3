/* The flags that choose a part of some logs, which `report` and `diff` share. */
#pragma once

#include "src/cli/log_input.h"
#include "src/cli/when.h"

enum {
    FLAG_PROCESS = 256,
    FLAG_THREAD,
    FLAG_SCOPE,
    FLAG_LABEL,
    FLAG_FROM,
    FLAG_TO,
    FLAG_DEBUG_DIR,
    FIRST_OWN_FLAG,
};

/* clang-format off */
#define SELECTION_FLAGS                                                                            \
    {"process", required_argument, NULL, FLAG_PROCESS},                                            \
    {"thread", required_argument, NULL, FLAG_THREAD},                                              \
    {"scope", required_argument, NULL, FLAG_SCOPE},                                                \
    {"label", required_argument, NULL, FLAG_LABEL},                                                \
    {"event", required_argument, NULL, 'e'},                                                       \
    {"from", required_argument, NULL, FLAG_FROM},                                                  \
    {"to", required_argument, NULL, FLAG_TO},                                                      \
    {"debug-dir", required_argument, NULL, FLAG_DEBUG_DIR}
/* clang-format on */

#define SELECTION_HELP                                                                             \
    "      --process NAME    only these processes: a name as ps shows it, or a pattern\n"          \
    "      --thread NAME     only these threads: a name, a pattern such as 'worker-*', or an id\n" \
    "      --scope PATH      only this scope and those inside it: 'parse' or 'request/parse'\n"    \
    "      --label KEY=VALUE only what has this label; the value may be a pattern, or left out\n"  \
    "  -e, --event NAME      only this event\n"                                                    \
    "      --from TIME       90s after the start, -30s before the end, or '2026-01-31 23:59:00'\n" \
    "      --to TIME         likewise; dates are in UTC unless they have an offset\n"              \
    "      --debug-dir DIR   where the binaries or debug files of a stripped program are\n"

/* All zeros selects everything. */
struct selection {
    struct buffer processes, threads, scopes, events, labels,
        debug_folders; /* pointers to the arguments */
    struct when from, to;
    struct buffer words; /* what was chosen, for people */
};

/* Takes one of the flags above. False if it is another, or has a wrong value, which it has said. */
bool select_by_flag(struct selection *selection, int flag, const char *value);

/* A time that counts from the start or the end needs a look at the logs. False if that is
 * impossible or the window is empty, which it has said. */
bool filter_for(struct selection *selection, struct paths logs, struct filter *filter);

/* False if it is not there, which it has said. */
bool add_folder(struct buffer *folders, const char *flag, const char *path);

static inline struct paths paths_in(const struct buffer *folders)
{
    return (struct paths){(const void *)folders->data, folders->size / sizeof(const char *)};
}

static inline struct paths debug_folders_of(const struct selection *selection)
{
    return paths_in(&selection->debug_folders);
}

void free_selection(struct selection *selection);

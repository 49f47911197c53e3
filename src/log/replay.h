/* From records to a profile. The memory that it takes follows the distinct stacks, scopes and
 * threads of a log, and not its length. */
#pragma once

#include "src/log/reader.h"
#include "src/profile/builder.h"
#include "src/profile/filter.h"

struct replay {
    struct builder *builder;
    struct filter filter;
    /* Gets each sample and mark that is kept; may be NULL. A stack is given by its number in the
     * builder, and the text of a mark lasts only for the call. */
    void (*on_moment)(void *argument, const struct moment *moment);
    void *argument;
};

struct replay_outcome {
    unsigned logs;     /* that began */
    unsigned unclosed; /* of those, how many just stop after a record */
    /* STEP_FINISHED, or the worst flaw. Everything before one is in the builder. */
    enum log_step flaw;
    uint64_t flaw_offset;
    unsigned major; /* for STEP_TOO_NEW */
};

/* Takes note of a step that is no record. `was_open`: a log had begun, and not ended. */
void pmcsdk_replay_note(struct replay_outcome *outcome, enum log_step step, bool was_open,
                        const struct log_reader *reader);

/* Adds every log that `reader` gives to the builder. */
struct replay_outcome pmcsdk_replay(const struct replay *replay, struct log_reader *reader);

/* Collects moments in memory, for a profile that has few. */
struct moment_list {
    struct builder *builder;
    struct buffer moments;
};

void pmcsdk_moment_list_add(void *list, const struct moment *moment);

/* After the builder has finished: gives them to the profile, and frees the list. */
void pmcsdk_moment_list_finish(struct moment_list *list, struct profile *profile);

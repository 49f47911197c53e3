/* Writes what the collector has gathered as a log, and each time only what is new. Not
 * thread-safe. Once an `out` has failed, the journal is of no more use. */
#pragma once

#include "src/log/rows.h"
#include "src/profile/collector.h"
#include "src/profile/marks.h"
#include "src/profile/naming.h"

/* All zeros has written nothing. It must not move afterwards. */
struct journal {
    uint64_t generation; /* of the collector */
    uint64_t time_ns;    /* of the last record */

    uint32_t event_count;
    struct arena arena;
    struct table texts, modules, scopes; /* in the order of their numbers in the log */
    struct buffer locations;             /* struct location */
    uint32_t named_count, final_count;   /* of those, the first so many */
    struct buffer stacks;                /* struct stack_totals, as far as they were written */
    const bool *is_idle; /* or NULL: by number, the stacks that only need hold their places */
    uint64_t next_sample, next_slow_call;
    struct mark_cursor marks;
    uint64_t lost_marks; /* since the last stretch */
    uint32_t warnings;   /* a bit for each kind that was written */

    /* As of the last stretch. */
    struct arena before_arena;
    struct totals before;
    struct run_times before_times;

    struct log_rows rows;
};

enum journal_use {
    JOURNAL_GOES_ON,
    JOURNAL_ONCE,        /* nothing but names will follow */
    JOURNAL_ONCE_TOTALS, /* the same, without the times of samples and without marks */
};

/* The collection must be of the generation that the journal began with. */
void pmcsdk_journal_write(struct journal *journal, const struct collection *collection,
                          enum journal_use use, struct buffer *out);

/* The locations that lack their names, or with `with_lines` their final ones. */
struct naming pmcsdk_journal_unnamed(const struct journal *journal, bool with_lines,
                                     struct arena *arena);

/* Writes those of the names that it lacks. They may have been asked for by another journal. */
void pmcsdk_journal_write_names(struct journal *journal, const struct naming *naming,
                                struct buffer *out);

/* Leaves it all zeros. */
void pmcsdk_journal_free(struct journal *journal);

/* ---- Between the files of the journal, and snapshot.c ---- */

/* The first step of a write: what the log lacks of the process, its events and its stacks. */
void pmcsdk_journal_define(struct journal *journal, const struct collected *collected,
                           bool with_stacks, struct buffer *out);

/* The number of a path of scopes plus one, after writing what the log lacks of it. */
uint64_t pmcsdk_journal_scope_1(struct journal *journal, uint32_t path, struct buffer *out);

void pmcsdk_journal_write_slow_calls(struct journal *journal, const struct slow_store *slow,
                                     struct buffer *out);

/* Ends a stretch: the changes in the process's, the scopes' and the threads' totals. */
void pmcsdk_journal_write_stretch(struct journal *journal, const struct collection *collection,
                                  struct buffer *out);

/* Makes the collection's totals the ones that the next changes are from. */
void pmcsdk_journal_keep_totals(struct journal *journal, const struct collection *collection,
                                struct buffer *out);

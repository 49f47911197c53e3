/* The records of the appended log, which wait in `pending` until they are written. The log is a
 * window that is taken again and again. Not thread-safe.
 *
 * What a writer has defined takes memory, so the file gets a new log with a header of its own now
 * and then. Those are also the places where its old part can be replaced. */
#pragma once

#include "src/log/epoch_writer.h"
#include "src/sinks/history.h"

/* Set the two limits; the rest begins as zeros. It must not move afterwards. */
struct log_records {
    size_t most_defined_bytes; /* in memory, for one log */
    uint64_t most_log_bytes;   /* in the file */

    struct buffer pending;
    bool replaces_all;  /* `pending` begins again from the totals; the caller clears this */
    uint64_t log_bytes; /* of the open log so far */

    struct window window;
    struct epoch_writer writer;
    bool has_written;
    uint64_t counted_marks; /* of those that the window has missed */
    uint64_t log_count;
    size_t first_defined_bytes;
    uint32_t named_count, lined_count; /* the open log's first locations that were looked up */
};

/* For a file that has the profile so far already, or unless `is_complete`, a part of it. */
void pmcsdk_log_records_go_on(struct log_records *records, bool is_complete);

/* Takes the window, whose `taken` the caller may then look at. False if there is no memory. */
bool pmcsdk_log_records_take(struct log_records *records);

/* Adds what was taken. False if there is no memory; it then stays for the next time. */
bool pmcsdk_log_records_add(struct log_records *records);

/* Has the next take begin again from the totals. Only the times of older samples are lost. */
void pmcsdk_log_records_begin_again(struct log_records *records);

/* Adds the record that ends the log. */
void pmcsdk_log_records_close(struct log_records *records);

void pmcsdk_log_records_free(struct log_records *records);

/* ---- Names, which take too long to find to hold up the rest ---- */

struct log_names {
    struct epoch *epoch; /* with nothing but locations; NULL if there is nothing to look up */
    bool with_lines;
    uint64_t log_count;
    uint32_t end;
};

bool pmcsdk_log_records_lack_lines(const struct log_records *records);

/* The locations that were not looked up yet, or not with their lines. Those that are left out
 * for being in the system's files come again when lines are asked for. */
struct log_names pmcsdk_log_records_unnamed(const struct log_records *records, bool with_lines,
                                            bool with_installed);

/* Adds the names that the epoch has been given meanwhile, unless it has failed, and frees it. */
void pmcsdk_log_records_add_names(struct log_records *records, struct log_names *names);

#include "src/sinks/log_records.h"

#include <string.h>

/* A location that is carried into the next log takes about so much of its memory. */
enum { LOCATION_BYTES = 128 };

static uint32_t location_count(const struct log_records *records)
{
    return records->writer.defined != NULL ? records->writer.defined->locations.count : 0;
}

/* In a file of the system's, which unlike a build's will not be gone in a moment. */
static bool is_installed(const struct epoch *epoch, uint32_t location)
{
    const uint32_t module = KEY_AT(epoch->locations, struct place, location)->module;
    const char *path =
        module != NO_INDEX ? ROW_AT(epoch->modules, struct module_info, module)->path : "";

    return (strncmp(path, "/usr/", 5) == 0 && strncmp(path, "/usr/src/", 9) != 0) ||
           strncmp(path, "/lib", 4) == 0;
}

/* A runtime may write its map of generated code as late as its exit. */
static bool awaits_its_map(const struct log_records *records, uint32_t location)
{
    const struct epoch *epoch = records->writer.defined;
    const uint32_t module = KEY_AT(epoch->locations, struct place, location)->module;

    return module != NO_INDEX && records->writer.name_ranks.data[location] < NAMED_RANK &&
           is_generated(ROW_AT(epoch->modules, struct module_info, module));
}

/* NULL if there are none, or if there is no memory. */
static struct epoch *locations_from(const struct log_records *records, uint32_t first,
                                    bool with_installed, bool with_nameless)
{
    uint32_t earliest = 0;

    while (earliest < first && !(with_nameless && awaits_its_map(records, earliest)))
        earliest++;
    struct epoch *locations = earliest < location_count(records) ? pmcsdk_epoch_new() : NULL;

    if (locations == NULL)
        return NULL;
    struct copier copier = {.from = records->writer.defined, .to = locations};

    for (uint32_t i = earliest; i < location_count(records); i++)
        if (i < first ? awaits_its_map(records, i)
                      : with_installed || !is_installed(copier.from, i))
            pmcsdk_copy_location(&copier, i);
    return locations;
}

static void close_log(struct log_records *records, struct buffer *out)
{
    pmcsdk_epoch_writer_close(&records->writer, out);
    records->log_count++;
    records->log_bytes = records->named_count = records->lined_count = 0;
}

/* Whether the last write has worked. If not, takes back what it added after `size`, and ends the
 * open log, whose writer no longer knows what that holds. */
static bool has_added(struct log_records *records, size_t size, uint64_t time_ns, bool was_open)
{
    struct buffer *pending = &records->pending;

    if (!pending->failed) {
        records->log_bytes += pending->size - size;
        return true;
    }
    pending->size = size;
    pending->failed = false;
    records->writer.time_ns = time_ns;
    close_log(records, was_open ? pending : NULL);
    pending->failed = false; /* a log without its end is only cut short */
    return false;
}

static void add_locations(struct log_records *records, const struct epoch *locations)
{
    const size_t size = records->pending.size;

    if (locations != NULL && !locations->arena.failed && records->writer.defined != NULL) {
        pmcsdk_epoch_write_names(&records->writer, locations, &records->pending);
        has_added(records, size, records->writer.time_ns, true);
    }
}

/* ---- Epochs ---- */

static void drop_all(struct log_records *records)
{
    close_log(records, NULL);
    pmcsdk_buffer_free(&records->pending);
    records->writer.origin_unix_ns = records->writer.time_ns = 0;
    records->replaces_all |= records->has_written;
    records->has_written = false;
}

void pmcsdk_log_records_go_on(struct log_records *records, bool is_complete)
{
    records->has_written = true;
    if (is_complete)
        pmcsdk_window_begin(&records->window);
}

bool pmcsdk_log_records_take(struct log_records *records)
{
    struct window *window = &records->window;

    if (!pmcsdk_window_take(window, WITH_TIMELINE) || window->taken->processes.count == 0)
        return false;
    ROW_AT(window->taken->processes, struct process, 0)->sums.lost_marks +=
        excess(window->missed_marks, records->counted_marks);
    records->counted_marks = window->missed_marks;
    return true;
}

static bool log_is_full(const struct log_records *records)
{
    return records->log_bytes > records->most_log_bytes ||
           epoch_writer_bytes(&records->writer) >
               records->first_defined_bytes + records->most_defined_bytes;
}

/* Returns the locations that still wait for their names, for the next log to define again. Those
 * that only wait for their lines come too, as far as that leaves it room. */
static struct epoch *end_full_log(struct log_records *records)
{
    const uint64_t first_that_fits =
        excess(location_count(records), records->most_defined_bytes / 2 / LOCATION_BYTES);
    struct epoch *waiting = locations_from(
        records,
        (uint32_t)max_u64(records->lined_count, min_u64(records->named_count, first_that_fits)),
        true, true);

    pmcsdk_log_records_close(records);
    return waiting;
}

bool pmcsdk_log_records_add(struct log_records *records)
{
    if (records->window.is_from_start)
        drop_all(records);
    struct epoch *waiting = log_is_full(records) ? end_full_log(records) : NULL;
    const bool was_open = records->writer.defined != NULL;
    const size_t size = records->pending.size;
    const uint64_t time_ns = records->writer.time_ns;

    pmcsdk_epoch_write(&records->writer, records->window.taken, &records->pending);
    const bool is_added = has_added(records, size, time_ns, was_open);

    if (is_added) {
        records->has_written = true;
        pmcsdk_window_release(&records->window);
        records->counted_marks = 0;
        add_locations(records, waiting);
    }
    if (!was_open)
        records->first_defined_bytes = epoch_writer_bytes(&records->writer);
    pmcsdk_epoch_free(waiting);
    return is_added;
}

void pmcsdk_log_records_begin_again(struct log_records *records)
{
    pmcsdk_window_end(&records->window);
    drop_all(records);
}

void pmcsdk_log_records_close(struct log_records *records)
{
    close_log(records, &records->pending);
    records->pending.failed = false;
}

void pmcsdk_log_records_free(struct log_records *records)
{
    pmcsdk_log_records_begin_again(records);
    records->replaces_all = false;
}

/* ---- Names ---- */

bool pmcsdk_log_records_lack_lines(const struct log_records *records)
{
    return records->lined_count < location_count(records);
}

struct log_names pmcsdk_log_records_unnamed(const struct log_records *records, bool with_lines,
                                            bool with_installed)
{
    return (struct log_names){
        locations_from(records, with_lines ? records->lined_count : records->named_count,
                       with_installed, with_lines),
        with_lines && with_installed, records->log_count, location_count(records)};
}

void pmcsdk_log_records_add_names(struct log_records *records, struct log_names *names)
{
    add_locations(records, names->epoch);
    if (names->epoch != NULL && !names->epoch->arena.failed &&
        names->log_count == records->log_count) {
        records->named_count = (uint32_t)max_u64(records->named_count, names->end);
        records->lined_count = names->with_lines ? names->end : records->lined_count;
    }
    pmcsdk_epoch_free(names->epoch);
    names->epoch = NULL;
}

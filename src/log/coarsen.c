#include "src/log/coarsen.h"

#include "src/log/epoch_writer.h"
#include "src/log/replay.h"
#include "src/model/fold.h"

struct coarsener {
    struct replay replay; /* first, so that its callback finds the rest */
    const struct coarsening *how;
    struct epoch_writer writer;
    uint64_t done_unix_ns; /* the end of the last epoch that was written */
    uint64_t end_offset;   /* once it has read enough */
    bool has_failed;
};

static bool fold_to(struct coarsener *self, size_t bytes)
{
    return pmcsdk_epoch_fold_in_place(
        &self->replay.epoch, bytes, "the log has passed its limit",
        "to keep more of its old part, raise PMCSDK_LOG_LIMIT and PMCSDK_MEMORY");
}

/* A log begins at its origin, but this epoch only where the last one ended. */
static void set_start(struct coarsener *self)
{
    struct process *process = ROW_AT(self->replay.epoch->processes, struct process, 0);

    if (self->writer.origin_unix_ns == 0)
        self->writer.origin_unix_ns = process->start_unix_ns;
    process->start_unix_ns = max_u64(process->start_unix_ns, self->done_unix_ns);
}

static void encode(struct coarsener *self, struct buffer *out)
{
    out->size = 0;
    self->writer.time_ns = excess(self->done_unix_ns, self->writer.origin_unix_ns);
    pmcsdk_epoch_write(&self->writer, self->replay.epoch, out);
    pmcsdk_epoch_writer_close(&self->writer, out);
}

/* Folds for as long as that is needed, and helps. */
static bool write_epoch(struct coarsener *self)
{
    struct buffer out = {0};
    size_t bytes = epoch_bytes(self->replay.epoch), before = SIZE_MAX;

    for (encode(self, &out); !out.failed && out.size > self->how->epoch_bytes && out.size < before;
         encode(self, &out)) {
        before = out.size;
        bytes /= 2;
        out.failed = !fold_to(self, bytes);
    }
    const bool is_written = !out.failed && self->how->write(self->how->argument, &out);

    self->done_unix_ns = pmcsdk_epoch_whole(self->replay.epoch).end_unix_ns;
    pmcsdk_buffer_free(&out);
    return is_written;
}

static bool begin_next_epoch(struct coarsener *self)
{
    struct epoch *next = pmcsdk_epoch_new();

    if (next != NULL) {
        pmcsdk_epoch_free(self->replay.epoch);
        self->replay.epoch = next;
    }
    return next != NULL;
}

/* Ends the coarse epoch if it is long enough, now that one more log is in it. A log holds only a
 * few epochs of the process, so it is never divided. */
static bool take_in_log(struct coarsener *self, bool is_last)
{
    if (self->replay.epoch->processes.count != 1)
        return self->replay.epoch->processes.count == 0;
    set_start(self);
    const struct process whole = pmcsdk_epoch_whole(self->replay.epoch);

    if (is_last || excess(whole.end_unix_ns, whole.start_unix_ns) >= self->how->epoch_ns)
        return write_epoch(self) && begin_next_epoch(self);
    return epoch_bytes(self->replay.epoch) <= self->how->memory_bytes ||
           fold_to(self, self->how->memory_bytes / 2);
}

static bool between_logs(struct replay *replay, uint64_t offset)
{
    struct coarsener *self = (struct coarsener *)replay;

    if (offset >= self->how->least_read_bytes)
        self->end_offset = offset;
    self->has_failed = !take_in_log(self, self->end_offset != 0);
    return !self->has_failed && self->end_offset == 0;
}

uint64_t pmcsdk_log_coarsen(struct log_reader *reader, const struct coarsening *how)
{
    struct coarsener self = {.replay = {.epoch = pmcsdk_epoch_new(), .between_logs = between_logs},
                             .how = how};

    if (self.replay.epoch == NULL)
        return 0;
    const struct replay_outcome outcome = pmcsdk_replay(&self.replay, reader);
    const bool is_sound = outcome.flaw == STEP_FINISHED && !self.has_failed;

    pmcsdk_epoch_free(self.replay.epoch);
    return is_sound ? self.end_offset : 0;
}

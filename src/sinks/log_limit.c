#include "src/sinks/log_limit.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/sys.h"
#include "src/log/coarsen.h"
#include "src/sinks/appended_log.h"
#include "src/sinks/log_records.h"

#include <unistd.h>

/* The coarse part has up to a quarter of the limit, and no epoch in it need be smaller than this.
 */
enum { MAX_COARSE_EPOCHS = 8, BLOCK_BYTES = 256 * 1024 };
#define LEAST_COARSE_BYTES (2 * MIB)

/* For a spooled log whose times nobody will read. */
#define SPOOL_LIMIT_BYTES (64 * MIB)

void pmcsdk_log_limit_set(struct log_limit *limit, struct log_records *records,
                          const struct log_settings *settings, bool is_spooled)
{
    const bool needs_times =
        !is_spooled || pmcsdk_outputs_find(settings->outputs, pmcsdk_render_log).length != 0 ||
        pmcsdk_outputs_find(settings->outputs, pmcsdk_render_trace).length != 0;

    limit->file_bytes =
        needs_times ? settings->limit_bytes : min_u64(settings->limit_bytes, SPOOL_LIMIT_BYTES);
    limit->shrink_at_bytes = max_u64(limit->shrink_at_bytes, limit->file_bytes);
    limit->memory_bytes = max_u64(settings->memory_bytes / 8, MIB);
    records->most_log_bytes = limit->file_bytes / 16;
    records->most_defined_bytes = max_u64(settings->memory_bytes / 16, 256 * KIB);
}

struct shrinker {
    struct log_file *file;
    const struct log_limit *limit;
    int source;
    uint64_t offset; /* of the next read */
    struct draft draft;
};

static size_t read_block(void *argument, void *to, size_t most)
{
    struct shrinker *self = argument;

    if (self->draft.result == 0 && !self->limit->keep_up())
        self->draft.result = -ECANCELED;
    if (self->draft.result != 0)
        return 0;
    const ssize_t bytes =
        pread(self->source, to, min_u64(most, excess(self->file->end, self->offset)),
              (off_t)self->offset);

    if (bytes < 0)
        self->draft.result = -errno;
    self->offset += bytes > 0 ? (uint64_t)bytes : 0;
    return bytes > 0 ? (size_t)bytes : 0;
}

/* `end` may move meanwhile. */
static void copy_up_to(struct shrinker *self, const uint64_t *end)
{
    struct buffer block = {0};

    if (pmcsdk_buffer_extend(&block, BLOCK_BYTES) == NULL && self->draft.result == 0)
        self->draft.result = -ENOMEM;
    while (self->draft.result == 0 && self->offset < *end) {
        const size_t bytes =
            read_block(self, block.data, min_u64(BLOCK_BYTES, *end - self->offset));

        pmcsdk_draft_add(&self->draft, block.data, bytes);
        if (bytes == 0 && self->draft.result == 0)
            self->draft.result = -ESTALE;
    }
    pmcsdk_buffer_free(&block);
}

static bool write_piece(void *argument, const struct buffer *piece)
{
    struct shrinker *self = argument;

    pmcsdk_draft_add(&self->draft, piece->data, piece->size);
    return self->draft.result == 0;
}

static void coarsen_old_part(struct shrinker *self, uint64_t open_log_bytes)
{
    const struct log_limit *limit = self->limit;
    const uint64_t first_byte = self->file->first_byte, coarse_bytes = limit->file_bytes / 4;
    const uint64_t epochs =
        min_u64(max_u64(coarse_bytes / LEAST_COARSE_BYTES, 1), MAX_COARSE_EPOCHS);
    const uint64_t life_ns = sys_now_ns() - limit->start_ns;
    struct log_reader reader = {.read = read_block, .source = self};
    const struct coarsening how = {
        .least_read_bytes =
            excess(self->file->end - first_byte, max_u64(limit->file_bytes / 2, open_log_bytes)),
        .epoch_ns = epochs > 1 ? life_ns / (epochs - 1) : UINT64_MAX,
        .epoch_bytes = (size_t)min_u64(coarse_bytes / epochs, SIZE_MAX),
        .memory_bytes = limit->memory_bytes,
        .write = write_piece,
        .argument = self};
    const uint64_t replaced = pmcsdk_log_coarsen(&reader, &how);

    pmcsdk_log_reader_free(&reader);
    if (replaced == 0 && self->draft.result == 0)
        self->draft.result = -EIO;
    self->offset = first_byte + replaced;
}

/* The new file is for the same readers as the old. */
static int open_source(const struct shrinker *self)
{
    const struct destination *place = &self->draft.destination;
    const int fd = (int)SYS(openat, place->folder, place->name,
                            O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | O_LARGEFILE);
    struct stat status;

    if (fd < 0)
        return fd;
    if (fstat(fd, &status) != 0 || status.st_dev != self->file->device ||
        status.st_ino != self->file->inode) {
        close(fd);
        return -ESTALE;
    }
    (void)!fchown(self->draft.fd, status.st_uid, status.st_gid);
    fchmod(self->draft.fd, status.st_mode & 0777);
    return fd;
}

int pmcsdk_log_file_shrink(struct log_file *file, const struct log_limit *limit,
                           uint64_t open_log_bytes)
{
    struct shrinker self = {.file = file, .limit = limit, .source = -1};
    struct stat made;

    pmcsdk_draft_begin(&self.draft, file->path);
    if (self.draft.result == 0 && (self.source = open_source(&self)) < 0)
        self.draft.result = self.source;
    copy_up_to(&self, &file->first_byte);
    coarsen_old_part(&self, open_log_bytes);
    copy_up_to(&self, &file->end);
    if (self.draft.result == 0 && fstat(self.draft.fd, &made) != 0)
        self.draft.result = -errno;
    if (self.source >= 0)
        close(self.source);
    const int result = pmcsdk_draft_finish(&self.draft);

    if (result == 0)
        pmcsdk_log_file_follow(file, &made);
    return result;
}

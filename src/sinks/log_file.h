/* The file that a log is appended to. One thread at a time may use it. */
#pragma once

#include "src/base/util.h"

#include <limits.h>
#include <sys/stat.h>

/* Begin with pmcsdk_log_file_clear(), and then set the paths. */
struct log_file {
    char path[PATH_MAX];
    /* Under `pmcsdk record`, a link to make, by which the tool finds the file; or "". If it is
     * there already, this process wrote to the file before it executed us, and that is kept. */
    char link[PATH_MAX];
    bool is_spooled; /* it is in the tool's folder, and only for the tool */

    int fd;
    bool was_made;
    bool is_stream;  /* such as a FIFO, where what is written cannot be taken back */
    bool is_stalled; /* its reader has outlasted our patience, so the next write does not wait */
    uint64_t device, inode;
    uint64_t first_byte, end; /* of our part */
};

void pmcsdk_log_file_clear(struct log_file *file);

/* Makes the file, or opens it again. A file that is in the way is kept, as PATH.old. Returns 0 or
 * -errno. */
int pmcsdk_log_file_open(struct log_file *file);

/* Opens it if need be, and adds to *written what it could write. -ESTALE if someone else has
 * emptied or replaced it, so that the log must begin again. */
int pmcsdk_log_file_append(struct log_file *file, const char *data, size_t size, size_t *written);

/* Takes back all that we have written, unless it is a stream. */
int pmcsdk_log_file_rewind(struct log_file *file);

/* Moves it to a new path, on any file system. False if it stays where it is. */
bool pmcsdk_log_file_move(struct log_file *file, const char *path);

/* Goes on at the end of a file that we have put in its place. */
void pmcsdk_log_file_follow(struct log_file *file, const struct stat *successor);

/* The size of our part. */
static inline uint64_t log_file_bytes(const struct log_file *file)
{
    return file->end - file->first_byte;
}

/* Whether a stream's reader holds some of the log, and so must get the rest of the last record. */
static inline bool log_file_is_mid_stream(const struct log_file *file)
{
    return file->is_stream && file->end != file->first_byte && file->end != UINT64_MAX;
}

/* A FIFO's reader leaves when the last writer closes it. Returns a descriptor that keeps it open
 * meanwhile, or a negative number if that needs none. Any thread may call this. */
int pmcsdk_log_file_keep_reader(const char *path);

bool pmcsdk_log_file_was_deleted(const struct log_file *file);

/* Does nothing to a descriptor that the host has taken over. */
void pmcsdk_log_file_close(struct log_file *file);

/* Gives the calling thread a table of descriptors that holds only the file's. Not even 0, 1 and 2
 * stay, or a pipe that the host closes would never end. False if the table is still the host's. */
bool pmcsdk_log_file_take_private(const struct log_file *file);

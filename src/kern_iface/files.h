/* Files and stderr. Write with every signal blocked, on a thread of our own: a write can raise
 * SIGXFSZ, and can wait for a disk. */
#pragma once

#include "src/kern_iface/destination.h"

/* Creates or replaces the file that `path` leads to, so that a reader sees all of it or none. A
 * FIFO or a device is written to instead. Returns 0 or -errno, for pmcsdk_output_errno_text(). */
int pmcsdk_replace_file(const char *path, const void *data, size_t size);

/* The same, a piece at a time. After a failure, which a caller may set too, the pieces are ignored
 * and the end leaves no file. */
struct draft {
    struct destination destination;
    char name[32]; /* of the temporary file beside it */
    int fd;
    int result;
};

void pmcsdk_draft_begin(struct draft *draft, const char *path);
void pmcsdk_draft_add(struct draft *draft, const void *data, size_t size);
int pmcsdk_draft_finish(struct draft *draft);

/* Gives `visit` each line without its end, or as much of it as a page holds. Returns 0 or -errno.
 */
int pmcsdk_each_line(const char *path, void (*visit)(char *line, void *argument), void *argument);
int pmcsdk_each_line_of(int fd, void (*visit)(char *line, void *argument), void *argument);

/* Notes what descriptor 2 is now. Any thread may call this. */
void pmcsdk_stderr_remember(void);

/* Writes to descriptor 2, unless the host has since given that number to something that is not a
 * log or a terminal, and is not itself asking now. It waits for a reader only while that keeps
 * reading. Returns 0 or -errno. */
int pmcsdk_stderr_write(const void *data, size_t size, bool host_asked);

/* Writes "pmcsdk: TEXT" as one line, if stderr has room for it now. */
void pmcsdk_say(const char *text);

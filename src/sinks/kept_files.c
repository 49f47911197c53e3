#include "src/sinks/kept_files.h"

#include "src/kern_iface/sys.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A new file often gets the inode of a deleted one, so that alone does not tell them apart. */
struct identity {
    uint64_t device, inode, bytes, changed_ns;
};

/* Its path follows it. */
struct entry {
    struct identity identity;
    uint32_t number;
    uint32_t bytes; /* up to the next */
};

static bool identify(const char *path, struct identity *identity)
{
    struct stat file;

    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    *identity =
        (struct identity){file.st_dev, file.st_ino, (uint64_t)file.st_size, ns_of(file.st_mtim)};
    return true;
}

static void note(struct kept_files *kept, unsigned number, const char *path)
{
    struct entry head = {.number = number,
                         .bytes = (uint32_t)round_up(sizeof head + strlen(path) + 1, 8)};
    struct entry *entry =
        identify(path, &head.identity) ? pmcsdk_buffer_extend(&kept->entries, head.bytes) : NULL;

    kept->entries.failed = false;
    if (entry != NULL) {
        *entry = head;
        memcpy(entry + 1, path, strlen(path) + 1);
    }
}

static void prune(struct kept_files *kept, unsigned last_number)
{
    struct buffer *entries = &kept->entries;
    size_t done = 0;

    while (done < entries->size) {
        const struct entry *entry = (const void *)(entries->data + done);
        const char *path = (const char *)(entry + 1);
        struct identity now;

        if (entry->number > last_number)
            break;
        if (identify(path, &now) && memcmp(&now, &entry->identity, sizeof now) == 0)
            unlink(path);
        done += entry->bytes;
    }
    if (done != 0)
        memmove(entries->data, entries->data + done, entries->size -= done);
}

void pmcsdk_kept_files_add(struct kept_files *kept, unsigned number, const struct buffer *written,
                           unsigned keep)
{
    for (size_t at = 0; at < written->size; at += strlen(written->data + at) + 1)
        note(kept, number, written->data + at);
    prune(kept, (unsigned)excess(number, keep));
}

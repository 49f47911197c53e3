/* A letter takes free blocks in ascending order, and marks each with its ticket. It is posted by
 * marking the first once more. */
#include "src/kern_iface/mailbox.h"

#include "src/kern_iface/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A state is 0, or a ticket with these bits. */
enum { IS_TAKEN = 1, IS_POSTED = 2, TICKET_STEP = 4 };

void *pmcsdk_map_shared(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory != MAP_FAILED ? memory : NULL;
}

struct mailbox *pmcsdk_mailbox_new(void)
{
    struct mailbox *box = pmcsdk_map_shared(sizeof *box);

    if (box != NULL) /* a host that locks its memory needs its limit for itself */
        SYS(munlock, box, sizeof *box);
    return box;
}

/* Or a sender could make the reader fault, by cutting the file short. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

int pmcsdk_mailbox_make_file(uint64_t key)
{
    const int fd = memfd_create("pmcsdk-mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0)
        return -errno;
    if (write(fd, &key, sizeof key) == sizeof key && ftruncate(fd, sizeof(struct mailbox)) == 0 &&
        fcntl(fd, F_ADD_SEALS, SEALS) == 0)
        return fd;
    const int result = -errno;

    close(fd);
    return result;
}

/* In another namespace of pids, the path may be that of any file. */
struct mailbox *pmcsdk_mailbox_open(const char *path, uint64_t key)
{
    struct mailbox *box = MAP_FAILED;
    struct stat file;
    const int fd = stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == sizeof *box
                       ? open(path, O_RDWR | O_CLOEXEC)
                       : -1;

    if (fd < 0)
        return NULL;
    const int seals = fcntl(fd, F_GET_SEALS);

    if (seals >= 0 && (seals & SEALS) == SEALS)
        box = mmap(NULL, sizeof *box, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (box == MAP_FAILED)
        return NULL;
    if (box->key == key)
        return box;
    pmcsdk_mailbox_leave(box);
    return NULL;
}

void pmcsdk_mailbox_leave(struct mailbox *box)
{
    if (box != NULL)
        munmap(box, sizeof *box);
}

void pmcsdk_bell_ring(uint32_t *bell)
{
    FETCH_ADD(*bell, 1, RELEASE);
    SYS(futex, bell, FUTEX_WAKE, INT_MAX);
}

void pmcsdk_bell_await(const uint32_t *bell, uint32_t rings, uint64_t timeout_ns)
{
    const struct timespec timeout = timespec_of(timeout_ns);
    SYS(futex, bell, FUTEX_WAIT, rings, &timeout);
}

static bool change(struct mailbox *box, uint32_t block, uint32_t from, uint32_t to)
{
    return LOAD(box->states[block], RELAXED) == from &&
           COMPARE_AND_SWAP(box->states[block], &from, to);
}

bool pmcsdk_mailbox_post(struct mailbox *box, const void *letter, size_t bytes)
{
    const uint32_t ticket = FETCH_ADD(box->last_ticket, TICKET_STEP, RELAXED);
    const uint32_t taken = ticket / TICKET_STEP * TICKET_STEP | IS_TAKEN;
    uint32_t first = 0;
    size_t done = 0;

    if (bytes == 0 || bytes > MAX_LETTER_BYTES)
        return false;
    for (uint32_t block = 0; block < MAIL_BLOCKS && done < bytes; block++) {
        if (!change(box, block, 0, taken))
            continue;
        first = done == 0 ? block : first;
        memcpy(box->blocks[block], (const char *)letter + done,
               min_u64(bytes - done, MAIL_BLOCK_BYTES));
        done += MAIL_BLOCK_BYTES;
    }
    if (done >= bytes)
        STORE(box->letter_bytes[first], (uint32_t)bytes, RELAXED);
    if (done >= bytes && change(box, first, taken, taken | IS_POSTED)) {
        pmcsdk_bell_ring(&box->readers_bell);
        return true;
    }
    for (uint32_t block = first; block < MAIL_BLOCKS; block++)
        change(box, block, taken, 0);
    return false;
}

bool pmcsdk_mailbox_take(struct mailbox *box, struct buffer *letter)
{
    uint32_t first = MAIL_BLOCKS, posted = 0;

    for (uint32_t block = 0; block < MAIL_BLOCKS; block++) {
        const uint32_t state = LOAD(box->states[block], ACQUIRE);

        if ((state & IS_POSTED) != 0 && (posted == 0 || (int32_t)(state - posted) < 0)) {
            first = block;
            posted = state;
        }
    }
    if (first == MAIL_BLOCKS)
        return false;
    size_t left = min_u64(LOAD(box->letter_bytes[first], RELAXED), MAX_LETTER_BYTES);

    letter->size = 0;
    letter->failed = false;
    for (uint32_t block = first; block < MAIL_BLOCKS && (block == first || left != 0); block++) {
        const size_t bytes = min_u64(left, MAIL_BLOCK_BYTES);

        if (block != first && LOAD(box->states[block], RELAXED) != (posted ^ IS_POSTED))
            continue;
        pmcsdk_buffer_add(letter, box->blocks[block], bytes);
        STORE(box->states[block], 0, RELEASE);
        left -= bytes;
    }
    return true;
}

/* A sender that was only stopped then fails to post. It may still damage one letter, which the
 * reader's checks find. */
void pmcsdk_mailbox_sweep(struct mailbox *box, uint32_t seen[MAIL_BLOCKS])
{
    for (uint32_t block = 0; block < MAIL_BLOCKS; block++) {
        if (seen[block] != 0 && (seen[block] & IS_POSTED) == 0)
            change(box, block, seen[block], 0);
        seen[block] = LOAD(box->states[block], RELAXED);
    }
}

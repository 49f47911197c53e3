/* Memory that a process shares with all that are forked from it, through which they send it
 * letters.
 *
 * It needs no descriptor, so it outlasts a change of uid or root and the closing of every file; and
 * no other process can reach it. Only under `pmcsdk record` is it a file in memory, which executed
 * programs of the same user open. A sender never waits, and may be killed at any point. Any sender
 * may write anything anywhere in it, so the reader copies out what it needs, and then checks that.
 */
#pragma once

#include "src/base/buffer.h"

#include <sys/types.h>

enum { MAIL_BLOCKS = 1024, MAIL_BLOCK_BYTES = 4096, MAX_LETTER_BYTES = 256 * MAIL_BLOCK_BYTES };

/* What the reader tells the senders. The times are monotonic. */
struct notice_board {
    shared_u64 heartbeat_ns; /* 0 while it has stopped */
    pid_t root, session;
    uint32_t depth;     /* how many forks it is from the first reader */
    uint32_t roll_call; /* the number of the last */
};

struct mailbox {
    uint64_t key;                              /* of a mailbox that is a file */
    uint64_t orders[3 * MAIL_BLOCK_BYTES / 4]; /* in such a one, room for the root's orders */
    struct notice_board board;
    uint32_t readers_bell, senders_bell;
    uint32_t lost_letters;

    uint32_t last_ticket;
    uint32_t states[MAIL_BLOCKS], letter_bytes[MAIL_BLOCKS];
    char blocks[MAIL_BLOCKS][MAIL_BLOCK_BYTES];
};

/* These return zeros that forked children share; or NULL if there is no memory. */
void *pmcsdk_map_shared(size_t bytes);
struct mailbox *pmcsdk_mailbox_new(void);

/* For the tool: returns the descriptor of one that is a file, or -errno. */
int pmcsdk_mailbox_make_file(uint64_t key);

/* NULL unless the path leads to such a one, with that key. */
struct mailbox *pmcsdk_mailbox_open(const char *path, uint64_t key);

void pmcsdk_mailbox_leave(struct mailbox *box);

/* False, sending nothing, if there is no room for it now. */
bool pmcsdk_mailbox_post(struct mailbox *box, const void *letter, size_t bytes);

/* Moves the oldest letter into `letter`. False if there is none. */
bool pmcsdk_mailbox_take(struct mailbox *box, struct buffer *letter);

/* Frees the blocks that some sender has been filling ever since the last call, which left `seen`.
 */
void pmcsdk_mailbox_sweep(struct mailbox *box, uint32_t seen[MAIL_BLOCKS]);

/* For either bell. The wait ends at once if it has been rung since it read `rings`. */
void pmcsdk_bell_ring(uint32_t *bell);
void pmcsdk_bell_await(const uint32_t *bell, uint32_t rings, uint64_t timeout_ns);

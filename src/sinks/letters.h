/* What a worker sends to its root: an envelope, and then a log of all
 * since its last letter, with what its threads are doing. Not thread-safe. */
#pragma once

#include "src/kern_iface/mailbox.h"
#include "src/sinks/history.h"

struct envelope {
    uint32_t roll_call; /* the last that it had heard */
    uint32_t is_last;
    uint32_t borrowed_events; /* a bit for each, by its place in the log */
};

/* It must not move once it has begun. */
struct letters {
    struct window window;
    uint64_t identity;    /* of this process, once it has written one */
    uint64_t apart_ticks; /* steady; the reader has every module that was loaded before then */
};

/* Before the first seal of a profile. */
void pmcsdk_letters_begin(struct letters *letters);

/* Sends all that is sealed, and `now` unless that is NULL. If it returns false, that stays for the
 * next letter. Needs a thread of our own. */
bool pmcsdk_letter_send(struct letters *letters, struct mailbox *box, struct envelope envelope,
                        const struct epoch *now);

/* Which process takes over the endpoint when its root has gone. A daemon must, and the orphaned
 * worker of a server that has died must not, or the next run would find the port in use. Plain
 * arithmetic, with no clock of its own.
 *
 * A root that is only slow still has the port, so trying to take over does no harm then. */
#pragma once

#include "src/kern_iface/mailbox.h"

/* A server detaches itself while it starts. */
#define YOUNG_TREE_NS (300 * NS_PER_S)

#define ROOT_SILENCE_NS (2 * NS_PER_S)
#define HEIRS_TURN_NS (150 * NS_PER_MS)
#define HEIRS_PATIENCE_NS (10 * NS_PER_S)

/* What a process knows of its own place. The times are monotonic. */
struct descent {
    uint64_t founded_ns, forked_ns;
    uint32_t depth;
};

struct succession {
    bool may_take_over;
    uint64_t pause_ns; /* until it is worth asking again */
};

static inline bool root_is_there(const struct notice_board *board, uint64_t now_ns)
{
    const uint64_t heartbeat_ns = LOAD(board->heartbeat_ns, RELAXED);
    return heartbeat_ns != 0 && excess(now_ns, heartbeat_ns) < ROOT_SILENCE_NS;
}

/* An heir is in another session than the root, or was forked just before that went. The nearest
 * descendant has its turn first. */
static inline struct succession succession_of(const struct descent *own,
                                              const struct notice_board *board, pid_t session,
                                              uint64_t now_ns)
{
    const uint64_t heartbeat_ns = LOAD(board->heartbeat_ns, RELAXED);
    const uint64_t silence_ns = excess(now_ns, heartbeat_ns);
    const uint64_t turn_ns = (1 + excess(own->depth, LOAD(board->depth, RELAXED))) * HEIRS_TURN_NS;
    const bool is_heir =
        heartbeat_ns != 0 && excess(heartbeat_ns, own->founded_ns) < YOUNG_TREE_NS &&
        (session != LOAD(board->session, RELAXED) || heartbeat_ns < own->forked_ns + NS_PER_S) &&
        silence_ns < turn_ns + HEIRS_PATIENCE_NS;
    const struct succession turn = {is_heir && silence_ns > turn_ns,
                                    is_heir ? HEIRS_TURN_NS / 2 : NS_PER_S};

    return turn;
}

/* What a root keeps of its workers. Not thread-safe.
 *
 * Their sums go to the history as those of a single process, so ten thousand short ones leave no
 * more behind than one. What is not added up, their live heaps and what their threads are doing, is
 * kept here for as long as each lives. */
#pragma once

#include "src/sinks/letters.h"

/* Begin with the limit and zeros. It must not move afterwards. */
struct workers {
    size_t most_bytes;

    struct buffer list;
    size_t bytes;
    uint64_t ended_count;
    struct epoch *warnings; /* has nothing else */
};

/* Adds what pmcsdk_letter_read() has given, which it changes. */
void pmcsdk_workers_admit(struct workers *workers, struct epoch *letter, struct envelope envelope);

/* Lets time pass. Those that have long been silent count as ended. */
void pmcsdk_workers_age(struct workers *workers, uint64_t elapsed_ns);

/* How many were heard from of late, and have not answered that roll call. */
unsigned pmcsdk_workers_awaited(const struct workers *workers, uint32_t roll_call);

struct presence {
    enum detail detail;
    bool wants_now;
    uint64_t ended_before; /* how many had ended when the epoch's time began */
};

/* Completes an epoch that has their sums. False if there is no memory. */
bool pmcsdk_workers_add_present(const struct workers *workers, struct epoch *epoch,
                                struct presence presence);

void pmcsdk_workers_free(struct workers *workers);

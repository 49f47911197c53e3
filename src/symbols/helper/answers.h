/* The helper's answers: the frames that it gathers for each address, and their way to the host.
 * Nothing here returns a failure. It ends the process with an enum helper_status instead. */
#pragma once

#include "src/symbols/helper/protocol.h"
#include "src/symbols/query.h"

#include <stdio.h>

enum stage { WAITING, IN_THIS_UNIT, ANSWERED };

/* What is known so far of one address. */
struct place {
    enum stage stage;
    uint32_t depth, flags;
    struct source_frame *innermost;
};

struct answers {
    const uint64_t *addresses; /* sorted */
    struct place *places;      /* for each address */
    size_t count, unanswered;
    FILE *out;
};

struct answers pmcsdk_answers_begin(const uint64_t *addresses, size_t count, int answers_fd);

/* Adds an innermost frame. Its texts must last until the place is sent. */
void pmcsdk_place_push_frame(struct place *place, struct source_frame function);
void pmcsdk_place_drop_frames(struct place *place);

/* The place must have a frame. */
void pmcsdk_answers_send(struct answers *answers, struct place *place);
void pmcsdk_answers_flush(const struct answers *answers);
__attribute__((noreturn)) void pmcsdk_answers_finish(const struct answers *answers, uint32_t flags);

__attribute__((noreturn)) void pmcsdk_exit_for_memory(void);

/* Goes by errno, since many of libdw's calls fail alike when something is absent and when memory is
 * short. */
void pmcsdk_check_memory(void);

/* Following a command's threads: the kernel's records in, readings in the order of time out. */
#pragma once

#include "src/base/buffer.h"
#include "src/base/table.h"
#include "src/cli/counting/taps.h"

/* Set the first three, and leave the rest zero. */
struct threads {
    struct run *run;
    void (*report)(const struct reading *reading, void *argument);
    void *argument;

    struct taps taps;
    struct arena arena;
    struct table by_tid;
    struct thread *spare;
    struct buffer waiting; /* notices that another CPU may still have older ones than */
    uint64_t last_poll_ns;
    unsigned living;
};

/* Opens the set too. */
int threads_open(struct threads *threads, struct counter_set *set, struct error *error);

/* Call it often while the command runs. Takes a struct threads. */
void threads_poll(void *threads);

/* Reports what is left, and notes in the run what was missed. */
void threads_finish(struct threads *threads);

void threads_close(struct threads *threads);

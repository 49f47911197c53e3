/* A command's context switches: the kernel's records in, readings in the order of time out. */
#pragma once

#include "src/base/buffer.h"
#include "src/base/table.h"
#include "src/cli/counting/taps.h"

/* All zeros is closed. */
struct switch_watch {
    struct run *run;
    struct taps taps;
    struct arena arena;
    struct table threads;
    struct buffer waiting; /* notices, held back while another CPU may have older ones */
    uint64_t last_poll_ns;
};

/* Before the command is started. */
int switches_open(struct switch_watch *watch, struct run *run, struct error *error);

/* Call it whenever the taps' `ready_fd` is readable. */
void switches_poll(struct switch_watch *watch);

/* Reports those that came before `until_ns`, on CLOCK_MONOTONIC. */
void switches_catch_up(struct switch_watch *watch, uint64_t until_ns);

/* Reports what is left, and notes in the run what was missed. */
void switches_finish(struct switch_watch *watch);

void switches_close(struct switch_watch *watch);

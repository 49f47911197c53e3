/* What registry.c shares with registry_scan.c. */
#pragma once

#include "src/capture/registry_lock.h"
#include "src/capture/thread.h"

/* Holds the lock for one live thread at a time, so that a thread being created never waits long. */
void pmcsdk_registry_each(void (*visit)(struct thread_state *thread));

/* With the lock held. The time that an added thread has already used is not ours to explain. */
struct thread_state *pmcsdk_registry_add(pid_t tid);
void pmcsdk_registry_end(struct thread_state *thread);

union name_words {
    struct thread_name name;
    uint64_t words[2];
};

void pmcsdk_registry_note_name(struct thread_state *thread, const union name_words *name);
void pmcsdk_registry_warn_of_no_memory(void);

/* Seeing where another thread is, without a signal. An inspector is for one thread of our own. If
 * that may open no file, it sees only the waits that our wrappers note. */
#pragma once

#include "src/capture/thread.h"
#include "src/producers/inspect/sighting.h"
#include "src/unwind/stopped.h"

/* A file may be kept open, because it cannot be opened again once the process is not dumpable. */
struct thread_file {
    bool is_open;
    int fd;
};

struct inspector {
    struct memory_reader memory; /* first; reads the host's memory, and never faults */
    bool may_open_files;
    struct thread_file memory_file;

    /* Of the last look. */
    int failure; /* the -errno for which a blocked thread had no stack; or 0 */
    struct thread_wait wait;
    struct sighting sighting;

    /* A copy of the stack, which grows as the unwinder goes up it. */
    struct stack_view view;
    pid_t tid;
    uint64_t cpu_ns;
    bool has_run;
    struct search_memos memos;
    uintptr_t copy[64 * KIB / sizeof(uintptr_t)];
};

/* NULL if there is no memory. A forked child does not inherit it. */
struct inspector *pmcsdk_inspector_new(bool may_open_files);
void pmcsdk_inspector_free(struct inspector *inspector);

void pmcsdk_inspect_open(struct inspector *inspector, struct thread_file *file, pid_t tid);
void pmcsdk_inspect_close(struct thread_file *file);

/* Whether a thread that was waiting has since been woken. */
bool pmcsdk_inspect_is_woken(struct inspector *inspector, struct thread_file *file, pid_t tid);

/* Which lock a thread waits for is known only with its stack. */
enum stack_need { NEEDS_STACK, NEEDS_ENDLESS_LOCK_WAIT, NEEDS_NO_STACK };

struct inspection {
    struct thread_state *thread;
    struct thread_file *file; /* NULL to open it just for this */
    uint64_t cpu_ns;          /* its clock, just read */
    uint64_t waited_ticks;    /* when it was last seen waiting, or 0 */
    enum stack_need need;
};

/* NULL if it is running, or ran meanwhile. The result holds until the next call. */
const struct sighting *pmcsdk_inspect_thread(struct inspector *inspector, struct inspection what);

/* For any thread of the process. Fills in only `wait` and the stack, if it is blocked, and returns
 * 0. Otherwise -EAGAIN, or the -errno for which /proc does not show it. */
int pmcsdk_inspect_blocked(struct inspector *inspector, pid_t tid);

/* Takes the stack and the scopes from a thread that stands still at those registers. */
const struct sighting *pmcsdk_inspect_stopped(struct inspector *inspector,
                                              struct thread_state *thread,
                                              const struct registers *registers);

/* Why `failure` has left a wait without its stack, and the remedy. */
void pmcsdk_inspect_explain(const struct inspector *inspector, struct error *why);

static inline bool inspect_word(const struct inspector *inspector, uintptr_t address,
                                uint32_t *word)
{
    return inspector->memory.read(&inspector->memory, word, address, sizeof *word) == sizeof *word;
}

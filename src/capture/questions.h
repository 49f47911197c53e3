/* Asking a running thread where it is, which the kernel does not say. The question waits in the
 * thread's state, and its handler answers at the next signal of ours. Signal-safe and lock-free. */
#pragma once

#include "src/capture/open_calls.h"
#include "src/capture/sample.h"
#include "src/capture/sample_context.h"
#include "src/capture/unfinished.h"
#include "src/kern_iface/source.h"

enum { QUESTIONS_PER_THREAD = 3 };

struct held_lock {
    uintptr_t address; /* the word there is over 1 while others may be waiting */
    uintptr_t owner;   /* the address of its holder's id */
};

struct question {
    /* The asker's. With a lock, the thread answers only at a moment when it holds that, and others
     * wait. */
    struct held_lock while_holding;
    struct source nudge;
    unsigned place;

    /* The answer. */
    bool is_answered;
    uint64_t ticks;
    struct thread_name name;
    struct sample_context context;
    struct open_calls open;
    enum unwind_stop stop;
    struct stack stack;
    struct unfinished_stack unfinished; /* if can_be_finished(stop) */
    uintptr_t copy[2 * (size_t)SHORT_COPY_BYTES / sizeof(uintptr_t)];
};

struct thread_state;

/* False if the thread has too many already. */
bool pmcsdk_question_put(struct thread_state *thread, struct question *question);

/* False while the handler is using it. Afterwards it may have been answered after all. */
bool pmcsdk_question_withdraw(struct thread_state *thread, struct question *question);

/* For the handler. */
void pmcsdk_questions_answer(struct thread_state *self, const ucontext_t *context);

static inline bool question_is_answered(const struct question *question)
{
    return LOAD(question->is_answered, ACQUIRE); /* pairs with the handler */
}

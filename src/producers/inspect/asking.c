#include "src/producers/inspect/asking.h"

#include "src/capture/nudge.h"
#include "src/producers/intake.h"

#define PATIENCE_NS (100 * NS_PER_MS)
#define PAUSE_NS (100 * NS_PER_US)

struct question *pmcsdk_ask(struct thread_state *thread, const struct held_lock *lock)
{
    struct question *question = sys_map(sizeof *question);

    if (question == NULL)
        return NULL;
    if (lock != NULL)
        question->while_holding = *lock;
    if (!pmcsdk_question_put(thread, question)) {
        sys_unmap(question, sizeof *question);
        return NULL;
    }
    if (pmcsdk_nudge(thread, &question->nudge))
        return question;
    pmcsdk_ask_end(thread, question);
    return NULL;
}

bool pmcsdk_ask_is_answered(struct question *question)
{
    if (!question_is_answered(question))
        return false;
    if (can_be_finished(question->stop)) {
        const enum unwind_stop stop = pmcsdk_intake_finish(&question->unfinished, question->ticks);

        question->stop = can_be_finished(stop) ? UNWIND_NO_RULE : stop;
        question->stack = question->unfinished.stack;
    }
    return true;
}

/* A thread that a debugger holds inside our handler keeps the question's memory. */
void pmcsdk_ask_end(struct thread_state *thread, struct question *question)
{
    const uint64_t deadline_ns = sys_now_ns() + PATIENCE_NS;

    pmcsdk_nudge_end(&question->nudge);
    while (thread != NULL && !pmcsdk_question_withdraw(thread, question)) {
        if (sys_now_ns() > deadline_ns)
            return;
        sys_sleep_ns(PAUSE_NS);
    }
    sys_unmap(question, sizeof *question);
}

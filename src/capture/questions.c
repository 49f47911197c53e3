#include "src/capture/questions.h"

#include "src/capture/thread.h"
#include "src/kern_iface/peek.h"

#include <sys/prctl.h>

/* In a question's place while the handler has it. */
#define TAKEN ((struct question *)1)

bool pmcsdk_question_put(struct thread_state *thread, struct question *question)
{
    question->is_answered = false;
    for (question->place = 0; question->place < QUESTIONS_PER_THREAD; question->place++) {
        struct question *none = NULL;

        if (COMPARE_AND_SWAP(thread->questions[question->place], &none, question))
            return true;
    }
    return false;
}

bool pmcsdk_question_withdraw(struct thread_state *thread, struct question *question)
{
    struct question *expected = question;

    return question_is_answered(question) ||
           COMPARE_AND_SWAP(thread->questions[question->place], &expected, NULL);
}

static size_t peek(const struct memory_reader *unused, void *out, uintptr_t address, size_t bytes)
{
    (void)unused;
    return pmcsdk_peek(out, address, bytes);
}

static uint32_t word_at(uintptr_t address)
{
    uint32_t word = 0;
    return pmcsdk_peek(&word, address, sizeof word) == sizeof word ? word : 0;
}

static bool holds(const struct thread_state *self, const struct held_lock *lock)
{
    return word_at(lock->owner) == (uint32_t)self->tid && word_at(lock->address) > 1;
}

static void answer(struct thread_state *self, struct question *question, const ucontext_t *context)
{
    struct unwind_cursor cursor = cursor_from_context(context);
    const struct stopped_walk walk = {context, &cursor, &question->stack, &self->bounds};

    question->ticks = pmcsdk_inline_ticks();
    SYS(prctl, PR_GET_NAME, question->name.text);
    pmcsdk_live_view_open(&self->live, &self->bounds, cursor.sp);
    pmcsdk_sample_context_of(&self->scopes, cursor.sp, &question->context);
    if (question->while_holding.address == 0)
        pmcsdk_open_calls_of(&self->scopes, cursor.sp, &(struct memory_reader){peek},
                             &question->open);
    question->stack.depth = 0;
    question->stop = pmcsdk_unwind(pmcsdk_rules, &self->live.view, &cursor, &question->stack);
    if (can_be_finished(question->stop)) {
        question->unfinished.copy = question->copy;
        question->unfinished.room_bytes = sizeof question->copy;
        pmcsdk_unfinished_fill(&question->unfinished, &walk, pmcsdk_unfinished_bytes(&walk));
    }
}

void pmcsdk_questions_answer(struct thread_state *self, const ucontext_t *context)
{
    for (unsigned i = 0; i < QUESTIONS_PER_THREAD; i++) {
        struct question *question = LOAD(self->questions[i], RELAXED);

        if (question == NULL || !COMPARE_AND_SWAP(self->questions[i], &question, TAKEN))
            continue;
        if (question->while_holding.address != 0 && !holds(self, &question->while_holding)) {
            STORE(self->questions[i], question, RELEASE);
            continue;
        }
        answer(self, question, context);
        STORE(self->questions[i], NULL, RELAXED);
        STORE(question->is_answered, true, RELEASE);
    }
}

#include "src/base/warnings.h"

#include "src/base/hand_over.h"

#include <stdarg.h>
#include <stdio.h>

enum state { EMPTY, BEING_WRITTEN, UNSAID, SAID };

static struct {
    int state;
    char text[768];
} warnings[WARN_KINDS];

static uint32_t lent_kinds;
_Static_assert(WARN_KINDS <= 32, "each needs a bit");

void pmcsdk_warn(enum warning kind, const char *format, ...)
{
    int empty = EMPTY;
    va_list arguments;

    if (!COMPARE_AND_SWAP(warnings[kind].state, &empty, BEING_WRITTEN))
        return;
    va_start(arguments, format);
    (void)vsnprintf(warnings[kind].text, sizeof warnings[kind].text, format, arguments);
    va_end(arguments);
    note_release(&warnings[kind].state);
    STORE(warnings[kind].state, UNSAID, RELEASE); /* pairs with both readers below */
}

void pmcsdk_warn_in_reports(enum warning kind, const char *text)
{
    int empty = EMPTY;

    if (!COMPARE_AND_SWAP(warnings[kind].state, &empty, BEING_WRITTEN))
        return;
    (void)snprintf(warnings[kind].text, sizeof warnings[kind].text, "%s", text);
    note_release(&warnings[kind].state);
    STORE(warnings[kind].state, SAID, RELEASE);
}

static const char *text_of(size_t kind)
{
    note_acquire(&warnings[kind].state);
    return warnings[kind].text;
}

const char *pmcsdk_warning(enum warning kind)
{
    return LOAD(warnings[kind].state, ACQUIRE) >= UNSAID ? text_of(kind) : NULL;
}

const char *pmcsdk_warning_unsaid(void)
{
    for (size_t kind = 0; kind < WARN_KINDS; kind++) {
        int unsaid = UNSAID;
        if (COMPARE_AND_SWAP(warnings[kind].state, &unsaid, SAID) &&
            !pmcsdk_warning_is_lent((enum warning)kind))
            return text_of(kind);
    }
    return NULL;
}

void pmcsdk_warning_forget(enum warning kind)
{
    STORE(warnings[kind].state, EMPTY, RELAXED);
}

bool pmcsdk_warning_is_lent(enum warning kind)
{
    return (LOAD(lent_kinds, RELAXED) >> kind & 1) != 0;
}

void pmcsdk_warnings_lend(uint32_t kinds)
{
    for (unsigned kind = 0; kind < WARN_KINDS; kind++) {
        const bool was_lent = pmcsdk_warning_is_lent((enum warning)kind);

        if (was_lent && (kinds >> kind & 1) == 0)
            pmcsdk_warning_forget((enum warning)kind);
        else if (!was_lent && pmcsdk_warning((enum warning)kind) != NULL)
            kinds &= ~(1U << kind);
    }
    STORE(lent_kinds, kinds, RELAXED);
}

void pmcsdk_warnings_clear(void)
{
    STORE(lent_kinds, 0, RELAXED);
    for (size_t kind = 0; kind < WARN_KINDS; kind++)
        STORE(warnings[kind].state, EMPTY, RELAXED);
}

/* What each thread was doing at one moment, in the text report and on its own. */
#include "src/export/formats.h"
#include "src/export/now_words.h"
#include "src/export/text_page.h"

/* In a report that is mainly about something else. */
enum { BRIEF_GROUPS = 6, BRIEF_FRAMES = 12 };

enum { LISTED_IDS = 8, FUNCTION_COLUMNS = 54, PLACE_COLUMNS = 33 };

struct now_page {
    const struct page *page;
    const struct now_summary *summary;
    bool is_brief;
    struct buffer words;
};

static void end_sentence(struct now_page *now, const char *label)
{
    pmcsdk_write_sentence(now->page, &now->words, label);
}

/* ---- One group ---- */

static void write_members(struct now_page *now, const struct activity_list *group)
{
    const struct profile_activity *all = now->page->profile->activities,
                                  *first = &all[group->members[0]];
    static const char *const labels[ACTIVITY_STATES] = {"running  ", "runnable ", "blocked  ",
                                                        "crashed  ", "task     "};
    uint64_t count = 0;

    for (uint32_t i = 0; i < group->count; i++)
        count += all[group->members[i]].facts.count;
    if (first->facts.state == ACTIVITY_SUSPENDED) {
        pmcsdk_buffer_printf(&now->words, "%s suspended", COUNT(count));
    } else {
        pmcsdk_add_thread_words(&now->words, first);
        if (now->page->profile->process_count > 1 && first->facts.tid != first->pid)
            pmcsdk_buffer_printf(&now->words, " of %s %u", first->stack.process, first->pid);
        if (count > 1)
            pmcsdk_buffer_printf(&now->words, ", and %s more like it: ", COUNT(count - 1));
        for (uint32_t i = 1; i < group->count && (i < LISTED_IDS || !now->is_brief); i++)
            pmcsdk_buffer_printf(&now->words, "%s%u", i > 1 ? ", " : "",
                                 all[group->members[i]].facts.tid);
        pmcsdk_buffer_text(&now->words, group->count > LISTED_IDS && now->is_brief ? ", ..." : "");
    }
    end_sentence(now, labels[first->facts.state]);
}

static void write_calls(struct now_page *now, const struct profile_activity *activity,
                        bool is_alone)
{
    for (uint32_t i = 0; i < activity->call_count; i++) {
        pmcsdk_buffer_printf(&now->words, "%s%s",
                             i > 0      ? ", in "
                             : is_alone ? "in "
                                        : "the oldest is in ",
                             activity->calls[i].name);
        if (activity->calls[i].open_ns != OPEN_TIME_UNKNOWN)
            pmcsdk_buffer_printf(&now->words, " for %s", DURATION(activity->calls[i].open_ns));
    }
    for (uint32_t i = 0; i < activity->stack.labels.count; i++)
        pmcsdk_buffer_printf(&now->words, "%s%s=%s",
                             i > 0                       ? " "
                             : activity->call_count != 0 ? ", with "
                             : is_alone                  ? "with "
                                                         : "the first has ",
                             activity->stack.labels.labels[i].key,
                             activity->stack.labels.labels[i].value);
    if (now->words.size != 0)
        end_sentence(now, INDENT);
}

static void write_frame(const struct page *page, const struct profile_frame *frame)
{
    const uint32_t module = page->profile->functions[frame->function].module;

    pmcsdk_buffer_text(page->out, INDENT "  ");
    const size_t used = add_function(page, frame->function, FUNCTION_COLUMNS);

    if (module != NO_INDEX)
        pmcsdk_add_padding(page->out, used, FUNCTION_COLUMNS + 2);
    pmcsdk_add_place_or_module(page, frame, PLACE_COLUMNS);
    pmcsdk_buffer_text(page->out, "\n");
}

/* A frame that repeats, as in a stack that has overflowed, is written once. */
static void write_stack(const struct now_page *now, const struct profile_stack *stack)
{
    const struct page *page = now->page;
    struct frame_walk walk = {page->profile, stack, 0, 0};
    uint64_t lines = 0, left_out = 0;

    for (const struct profile_frame *frame = pmcsdk_next_frame(&walk), *next; frame != NULL;
         frame = next) {
        uint64_t repeats = 0;

        while ((next = pmcsdk_next_frame(&walk)) == frame)
            repeats++;
        if (pmcsdk_is_start_up_code(page->profile->functions[frame->function].name))
            continue;
        if (now->is_brief && lines++ >= BRIEF_FRAMES) {
            left_out += 1 + repeats;
            continue;
        }
        write_frame(page, frame);
        if (repeats != 0)
            pmcsdk_buffer_printf(page->out, INDENT "  (the same %s times more)\n", COUNT(repeats));
    }
    if (left_out != 0)
        pmcsdk_buffer_printf(page->out, INDENT "  (%s more frames)\n", COUNT(left_out));
}

static void write_group(struct now_page *now, const struct activity_list *group)
{
    const struct profile *profile = now->page->profile;
    const struct profile_activity *first = &profile->activities[group->members[0]];

    pmcsdk_buffer_text(now->page->out, "\n");
    write_members(now, group);
    write_calls(now, first, group->count == 1 && first->facts.count == 1);
    if (first->facts.awaited != AWAITS_NO_LOCK) {
        pmcsdk_buffer_text(&now->words, "waits ");
        pmcsdk_add_wait_words(&now->words, profile, now->summary, group->members[0]);
        end_sentence(now, INDENT);
    }
    if (first->facts.stack_age_ns != 0)
        pmcsdk_buffer_printf(now->page->out,
                             INDENT "the stack is that of its last sample, %s earlier\n",
                             DURATION(first->facts.stack_age_ns));
    write_stack(now, &first->stack);
}

/* ---- All of them ---- */

static void write_count(struct now_page *now)
{
    const uint64_t *in_state = now->summary->in_state, tasks = in_state[ACTIVITY_SUSPENDED];
    const char *joint = ": ";
    uint64_t threads = 0;

    for (size_t i = 0; i < ACTIVITY_SUSPENDED; i++)
        threads += in_state[i];
    pmcsdk_buffer_printf(&now->words, "%s thread%s at %s UTC", COUNT(threads),
                         threads != 1 ? "s" : "",
                         pmcsdk_utc_ms_word(now->page->profile->now_unix_ns).text);
    for (size_t i = 0; i < ACTIVITY_SUSPENDED; i++) {
        if (in_state[i] != 0) {
            pmcsdk_buffer_printf(&now->words, "%s%s %s", joint, COUNT(in_state[i]),
                                 pmcsdk_state_names[i]);
            joint = ", ";
        }
    }
    if (tasks != 0)
        pmcsdk_buffer_printf(&now->words, "; %s suspended task%s", COUNT(tasks),
                             tasks != 1 ? "s" : "");
    end_sentence(now, "now      ");
}

static uint32_t group_of_holder(const struct now_summary *summary, uint32_t group)
{
    const uint32_t holder = summary->holders[summary->groups[group].members[0]];
    return holder != NO_INDEX ? summary->group_of[holder] : NO_INDEX;
}

/* The holder of a lock follows the first that waits for it. */
void pmcsdk_write_now(const struct page *page, const struct now_summary *summary, bool is_brief)
{
    struct now_page now = {page, summary, is_brief, {0}};
    bool *is_written = ARENA_NEW(page->scratch, bool, summary->group_count);
    const uint32_t most = is_brief ? BRIEF_GROUPS : UINT32_MAX - 1;
    uint32_t written = 0, left_out = page->profile->activity_count;

    write_count(&now);
    for (uint32_t i = 0; i < summary->group_count && written < most && is_written != NULL; i++) {
        for (uint32_t at = i; at != NO_INDEX && !is_written[at] && written <= most;
             at = group_of_holder(summary, at)) {
            write_group(&now, &summary->groups[at]);
            is_written[at] = true;
            left_out -= summary->groups[at].count;
            written++;
        }
    }
    if (left_out != 0)
        pmcsdk_write_more(page, left_out);
    pmcsdk_buffer_free(&now.words);
}

void pmcsdk_write_deadlocks(const struct page *page, const struct now_summary *summary)
{
    struct buffer words = {0};

    for (uint32_t i = 0; i < summary->deadlock_count; i++) {
        const struct activity_list *deadlock = &summary->deadlocks[i];

        pmcsdk_add_deadlock_words(&words, deadlock);
        pmcsdk_write_sentence(page, &words, "deadlock ");
        for (uint32_t m = 0; m < deadlock->count; m++) {
            pmcsdk_add_waiter_words(&words, page->profile, summary, deadlock->members[m]);
            pmcsdk_write_sentence(page, &words, INDENT);
        }
    }
    pmcsdk_buffer_free(&words);
}

void pmcsdk_render_threads(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    const struct page page = {.profile = profile, .scratch = scratch, .out = out};
    const struct now_summary summary = pmcsdk_summarize_now(profile, scratch);

    if (profile->now_unix_ns == 0) {
        pmcsdk_buffer_text(out, "the profiler is stopped, so it has not looked at the threads\n");
        return;
    }
    pmcsdk_write_warnings(&page);
    pmcsdk_write_deadlocks(&page, &summary);
    pmcsdk_write_now(&page, &summary, false);
}

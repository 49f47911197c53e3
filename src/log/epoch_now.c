/* What an epoch's threads were doing at one moment. */
#include "src/log/page.h"
#include "src/model/now.h"

static void write_activity(struct log_page *page, const struct activity *activity)
{
    const struct epoch *epoch = page->copier.from;
    const struct activity_facts *facts = &activity->facts;
    struct label_list labels;

    for (uint32_t i = 0; i < activity->depth; i++)
        ADD_ROW(page->rows[0], uint64_t,
                pmcsdk_copy_location(&page->copier, activity->locations[i]));
    for (uint32_t i = 0; i < activity->call_count; i++)
        ADD_ROW(page->rows[1], struct log_open_call, page_text(page, activity->calls[i].name),
                activity->calls[i].open_ns + 1);
    pmcsdk_epoch_label_list(epoch, activity->labels, &labels);
    page_write_labels(page, &labels);
    PAGE_WRITE(page, LOG_ACTIVITY,
               .activity = {facts->tid, text_at(epoch, activity->thread), facts->count,
                            facts->state, facts->awaited, facts->holder, facts->flags,
                            facts->stack_age_ns, TAKE_ROWS(page->rows[0], uint64_t),
                            TAKE_ROWS(page->rows[1], struct log_open_call),
                            process_in_name(epoch, activity->thread)});
}

void pmcsdk_write_epoch_nows(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;

    for (uint32_t i = 0; i < epoch->nows.count; i++) {
        const struct now *now = now_at(epoch, i);

        PAGE_WRITE(page, LOG_NOW, .now = {now->pid, now->unix_ns, now->reason});
        for (const struct activity *each = now->first; each != NULL; each = each->next)
            write_activity(page, each);
    }
}

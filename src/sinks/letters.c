#include "src/sinks/letters.h"

#include "src/log/epoch_writer.h"
#include "src/model/fold.h"
#include "src/modules/address_map.h"
#include "src/symbols/name_epoch.h"

struct module_search {
    struct epoch *epoch;
    uint64_t apart_ticks;
    bool *is_shared; /* by module */
};

static void find_shared_modules(void *argument)
{
    const struct module_search *search = argument;

    for (uint32_t i = 0; i < search->epoch->modules.count; i++) {
        const struct placement *placement =
            pmcsdk_address_map_of(ROW_AT(search->epoch->modules, struct module_info, i));

        search->is_shared[i] = placement != NULL && placement->from_ticks < search->apart_ticks;
    }
}

/* The reader names its own modules, once for all. It opens no other file on a worker's word. */
static void name_own_modules(const struct letters *letters, struct epoch *epoch)
{
    struct arena scratch = {0};
    struct module_search search = {epoch, letters->apart_ticks,
                                   ARENA_NEW(&scratch, bool, epoch->modules.count)};
    struct error shortfall;
    bool has_own = false;

    if (search.is_shared != NULL)
        pmcsdk_address_map_pinned(find_shared_modules, &search);
    for (uint32_t i = 0; i < epoch->locations.count && search.is_shared != NULL; i++) {
        const uint32_t module = KEY_AT(epoch->locations, struct place, i)->module;

        if (module != NO_INDEX && search.is_shared[module])
            ROW_AT(epoch->locations, struct place_name, i)->is_final = true;
        else
            has_own |= module != NO_INDEX;
    }
    if (has_own)
        pmcsdk_name_epoch(epoch, FIND_FUNCTIONS, true, &shortfall);
    epoch_recover(epoch);
    pmcsdk_arena_clear(&scratch);
}

static void encode(const struct epoch *epoch, struct envelope envelope, struct buffer *letter)
{
    struct epoch_writer writer = {0};

    for (uint32_t i = 0; i < epoch->event_count; i++)
        envelope.borrowed_events |= (uint32_t)epoch->events[i].is_borrowed << i;
    letter->size = 0;
    pmcsdk_buffer_add(letter, &envelope, sizeof envelope);
    pmcsdk_epoch_write(&writer, epoch, letter);
    pmcsdk_epoch_writer_close(&writer, letter);
}

/* Returns whether that has made it smaller. */
static bool fold(struct epoch **epoch)
{
    const size_t bytes = epoch_bytes(*epoch);

    return pmcsdk_epoch_fold_in_place(epoch, bytes / 2, "a worker had too much to send at once",
                                      "its own outputs have more") &&
           epoch_bytes(*epoch) < bytes;
}

void pmcsdk_letters_begin(struct letters *letters)
{
    static struct epoch any; /* all zeros admits all */

    letters->window.pattern = &any;
    pmcsdk_window_begin(&letters->window);
}

bool pmcsdk_letter_send(struct letters *letters, struct mailbox *box, struct envelope envelope,
                        const struct epoch *now)
{
    struct window *window = &letters->window;
    struct buffer letter = {0};

    if (!pmcsdk_window_take(window, WITH_STACKS) || window->taken->processes.count == 0)
        return false;
    if (now != NULL)
        pmcsdk_epoch_merge_nows(window->taken, now);
    letters->identity = pmcsdk_epoch_whole(window->taken).identity;
    name_own_modules(letters, window->taken);
    do
        encode(window->taken, envelope, &letter);
    while (letter.size > MAX_LETTER_BYTES && fold(&window->taken));

    const bool is_sent = !letter.failed && pmcsdk_mailbox_post(box, letter.data, letter.size);

    if (is_sent)
        pmcsdk_window_release(window);
    pmcsdk_buffer_free(&letter);
    return is_sent;
}

#include "src/sinks/guests.h"

#include "src/base/warnings.h"
#include "src/model/fold.h"
#include "src/model/now.h"

#include <stdio.h>
#include <string.h>

#define ALL_GUESTS (MADE_UP | 0x6775657374)

/* A worker sends a letter at least once a second. After this much silence, a roll call stops
 * waiting for it; and then it counts as ended. */
#define LATE_NS (2 * NS_PER_S)
#define GONE_NS (5 * NS_PER_S)

enum { MAX_GUESTS = 4096, MAX_GUEST_WARNINGS = 32 };

struct live_thread {
    uint64_t serial;
    uint32_t tid;
    char name[20], process[20];
};

struct guest {
    uint64_t identity, silent_ns;
    uint32_t pid, roll_call;
    struct epoch *present; /* its levels and its `now`; or NULL */
    struct buffer threads; /* which end with it */
};

#define EACH_GUEST(guests, each)                                                                   \
    struct guest *each = (struct guest *)(void *)(guests)->list.data;                              \
    (char *)each < (guests)->list.data + (guests)->list.size;                                      \
    each++

#define EACH_THREAD(guest, each)                                                                   \
    struct live_thread *each = (struct live_thread *)(void *)(guest)->threads.data;                \
    (char *)each < (guest)->threads.data + (guest)->threads.size;                                  \
    each++

static size_t bytes_of(const struct guest *guest)
{
    return epoch_bytes(guest->present) + guest->threads.capacity;
}

/* NULL if there is no room for another. */
static struct guest *guest_for(struct guests *guests, const struct process *process)
{
    for (EACH_GUEST(guests, guest))
        if (guest->identity == process->identity)
            return guest;
    struct guest *guest = guests->list.size < MAX_GUESTS * sizeof *guest
                              ? pmcsdk_buffer_extend(&guests->list, sizeof *guest)
                              : NULL;

    guests->list.failed = false;
    if (guest != NULL)
        *guest = (struct guest){.identity = process->identity, .pid = process->pid};
    return guest;
}

/* ---- Threads ---- */

/* False if it cannot be followed to its end. */
static bool follow_thread(struct guest *guest, const struct epoch *letter,
                          const struct thread_sums *thread, bool has_room)
{
    struct live_thread *known = NULL;

    for (EACH_THREAD(guest, each))
        known = each->serial == thread->serial ? each : known;
    if (known != NULL && thread->has_ended) {
        guest->threads.size -= sizeof *known;
        memmove(known, guest->threads.data + guest->threads.size, sizeof *known);
        return true;
    }
    if (known == NULL && has_room && thread->count != 0 && !thread->has_ended)
        known = pmcsdk_buffer_extend(&guest->threads, sizeof *known);
    guest->threads.failed = false;
    if (known != NULL) {
        *known = (struct live_thread){thread->serial, thread->tid, "", ""};
        (void)snprintf(known->name, sizeof known->name, "%s", text_at(letter, thread->name));
        (void)snprintf(known->process, sizeof known->process, "%s",
                       process_name_at(letter, thread->name));
    }
    return known != NULL;
}

/* Serials are unique only within a process. One that is not followed joins those of its name. */
static void rename_threads(struct guest *guest, struct epoch *letter, bool has_room)
{
    const uint32_t count = letter->threads.count;
    struct thread_sums thread;

    for (uint32_t i = 0; i < count; i++) {
        if (!pmcsdk_epoch_thread_at(letter, i, &thread) || thread.serial == 0)
            continue;
        const uint64_t key[] = {guest != NULL ? guest->identity : 0, thread.serial};

        pmcsdk_epoch_drop_thread(letter, i);
        thread.serial = hash_bytes(key, sizeof key) | MADE_UP;
        if (guest == NULL || !follow_thread(guest, letter, &thread, has_room))
            thread.serial = 0;
        pmcsdk_epoch_add_thread(letter, &thread);
    }
}

static void end_threads(const struct guest *guest)
{
    const struct process all = {.identity = ALL_GUESTS, .program = "", .executable = NO_INDEX};
    struct epoch *ends = guest->threads.size != 0 ? pmcsdk_epoch_new() : NULL;

    if (ends == NULL)
        return;
    const uint32_t process = pmcsdk_epoch_process(ends, &all);

    for (EACH_THREAD(guest, each))
        pmcsdk_epoch_add_thread(ends, &(struct thread_sums){.process = process,
                                                            .serial = each->serial,
                                                            .tid = each->tid,
                                                            .name = pmcsdk_epoch_thread_name(
                                                                ends, each->name, each->process),
                                                            .has_ended = true});
    if (!ends->arena.failed)
        pmcsdk_history_add_guest(ends);
    pmcsdk_epoch_free(ends);
}

/* The last of the list takes its place. */
static void retire(struct guests *guests, struct guest *guest)
{
    end_threads(guest);
    guests->bytes -= bytes_of(guest);
    guests->ended_count++;
    pmcsdk_epoch_free(guest->present);
    pmcsdk_buffer_free(&guest->threads);
    guests->list.size -= sizeof *guest;
    memmove(guest, guests->list.data + guests->list.size, sizeof *guest);
}

/* ---- Letters ---- */

/* The history never folds warnings. The letter keeps those that hold only for the present. */
static void take_warnings(struct guests *guests, struct epoch *letter)
{
    const struct table all = letter->warnings;

    letter->warnings = table_in(&letter->arena, 0);
    if (guests->warnings == NULL && all.count != 0)
        guests->warnings = pmcsdk_epoch_new();
    for (uint32_t i = 0; i < all.count; i++) {
        struct epoch *to = is_borrowed_warning(KEY_AT(all, char, i)) ? letter : guests->warnings;

        if (to != NULL && to->warnings.count < MAX_GUEST_WARNINGS)
            pmcsdk_epoch_warn(to, "%s", KEY_AT(all, char, i));
    }
}

static bool has_present(const struct epoch *letter)
{
    struct now_cursor at = {0, NULL, NULL};
    return letter->levels.count + letter->warnings.count != 0 || next_activity(letter, &at) != NULL;
}

/* NULL if it has none, or there is no memory. */
static struct epoch *present_in(const struct epoch *letter)
{
    struct epoch *present = has_present(letter) ? pmcsdk_epoch_copy_levels(letter) : NULL;

    if (present == NULL || !pmcsdk_epoch_merge_nows(present, letter)) {
        pmcsdk_epoch_free(present);
        return NULL;
    }
    struct process *process = ROW_AT(present->processes, struct process, 0);

    process->count = 0;
    memset(&process->sums, 0, sizeof process->sums);
    for (uint32_t i = 0; i < present->counter_count; i++)
        present->counters[i].of_no_thread = (struct counter_total){0, 0, 0, 0};
    return present;
}

static bool add_sums_to_history(struct epoch *letter)
{
    struct epoch *sums = pmcsdk_epoch_new();
    struct arena scratch = {0};

    if (sums == NULL)
        return false;
    struct copier copier = pmcsdk_copier(sums, letter, &scratch);

    copier.identity = ALL_GUESTS;
    copier.skips_levels = true;
    letter->warnings = table_in(&letter->arena, 0);
    letter->nows = table_in(&letter->arena, sizeof(struct now));
    memset(&ROW_AT(letter->processes, struct process, 0)->resident, 0, sizeof(struct resident));
    const bool is_added = pmcsdk_merge_add(&copier) && pmcsdk_history_add_guest(sums);

    pmcsdk_arena_clear(&scratch);
    pmcsdk_epoch_free(sums);
    return is_added;
}

void pmcsdk_guests_admit(struct guests *guests, struct epoch *letter, struct envelope envelope)
{
    struct guest *guest = guest_for(guests, ROW_AT(letter->processes, struct process, 0));

    take_warnings(guests, letter);
    guests->bytes -= guest != NULL ? bytes_of(guest) : 0;
    const bool has_room = guest != NULL && guests->bytes < guests->most_bytes;

    rename_threads(guest, letter, has_room);
    if (guest != NULL) {
        pmcsdk_epoch_free(guest->present);
        guest->present = has_room && !envelope.is_last ? present_in(letter) : NULL;
        guest->silent_ns = 0;
        guest->roll_call = envelope.roll_call;
        guests->bytes += bytes_of(guest);
    }
    if (!has_room && !envelope.is_last && has_present(letter))
        pmcsdk_warn(WARN_GUESTS,
                    "the live heaps and open calls of some workers are left out, because "
                    "they are too many to keep; raise PMCSDK_MEMORY");
    if (letter->arena.failed || !add_sums_to_history(letter))
        pmcsdk_warn(WARN_LETTERS, "the data of some workers is missing: out of memory");
    if (guest != NULL && envelope.is_last)
        retire(guests, guest);
}

/* ---- All of them ---- */

void pmcsdk_guests_age(struct guests *guests, uint64_t elapsed_ns)
{
    struct guest *all = (struct guest *)(void *)guests->list.data;

    for (size_t i = guests->list.size / sizeof *all; i-- > 0;)
        if ((all[i].silent_ns += elapsed_ns) > GONE_NS)
            retire(guests, &all[i]);
}

unsigned pmcsdk_guests_awaited(const struct guests *guests, uint32_t roll_call)
{
    unsigned count = 0;

    for (EACH_GUEST(guests, guest))
        count += guest->silent_ns < LATE_NS && guest->roll_call != roll_call;
    return count;
}

static bool add_present(const struct epoch *present, struct epoch *epoch, struct presence presence)
{
    struct epoch *levels = present->levels.count == 0 ? NULL
                           : presence.detail == WITHOUT_STACKS
                               ? pmcsdk_epoch_without_stacks(present)
                               : pmcsdk_epoch_copy_levels(present);
    const bool has_levels =
        present->levels.count == 0 || (levels != NULL && pmcsdk_epoch_merge(epoch, levels));

    pmcsdk_epoch_free(levels);
    pmcsdk_merge_warnings(epoch, present);
    return has_levels && (!presence.wants_now || pmcsdk_epoch_merge_nows(epoch, present));
}

bool pmcsdk_guests_add_present(const struct guests *guests, struct epoch *epoch,
                               struct presence presence)
{
    const uint64_t identity = ALL_GUESTS;
    struct table_entry *entry = pmcsdk_table_find(&epoch->processes, &identity, sizeof identity);
    struct process all = {.count =
                              (uint32_t)min_u64(excess(guests->ended_count, presence.ended_before),
                                                INT32_MAX - MAX_GUESTS)};
    bool is_whole = guests->warnings == NULL || pmcsdk_epoch_merge(epoch, guests->warnings);

    for (EACH_GUEST(guests, guest)) {
        all.count++;
        all.pid = guest->pid;
        if (guest->present == NULL)
            continue;
        is_whole &= add_present(guest->present, epoch, presence);
        if (epoch->levels.count != 0)
            ADD_SUMS(&all.resident,
                     &ROW_AT(guest->present->processes, struct process, 0)->resident);
    }
    struct process *row = entry != NULL ? entry_value(entry) : NULL;

    if (row != NULL && row->count != 0) {
        row->count = (uint32_t)max_u64(all.count, 1);
        row->pid = all.pid != 0 ? all.pid : row->pid;
        row->resident = all.resident;
    }
    return is_whole;
}

void pmcsdk_guests_free(struct guests *guests)
{
    for (EACH_GUEST(guests, guest)) {
        pmcsdk_epoch_free(guest->present);
        pmcsdk_buffer_free(&guest->threads);
    }
    pmcsdk_buffer_free(&guests->list);
    pmcsdk_epoch_free(guests->warnings);
    *guests = (struct guests){.most_bytes = guests->most_bytes};
}

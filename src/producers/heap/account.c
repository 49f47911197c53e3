/* No allocator is asked for its statistics: each has its own, and glibc's stop every thread that
 * allocates while it counts. The mappings are sorted by what we know to be in them, and the kernel
 * says which of their pages are resident. */
#include "src/producers/heap/account.h"

#include "src/base/sort.h"
#include "src/base/warnings.h"
#include "src/capture/heap/reach.h"
#include "src/capture/registry.h"
#include "src/kern_iface/resident.h"
#include "src/modules/mappings.h"

#include <string.h>
#include <sys/auxv.h>

/* glibc's heaps, other than the first, begin at a multiple of this. */
#define LIBC_HEAP_BYTES (sizeof(void *) == 8 ? 64 * MIB : MIB)
#define LARGEST_GUARD_BYTES MIB

enum clue_kind { LIVE_BLOCK, PAST_BLOCK, STACK_TOP, THREAD_STATE };

/* Something that is known to be at an address. */
struct clue {
    uintptr_t address;
    enum clue_kind kind;
    const struct heap_block *block;
};

static struct {
    uintptr_t noted[64];  /* since the last account, by a hash of their neighbourhood */
    struct buffer in_use; /* an address in each mapping that was the allocator's then */
} known;

struct survey {
    int page_map;
    const struct clue *clue, *clues_end;
    uintptr_t guard_end; /* of the last mapping, if it could be a stack's guard */
    uint64_t pooled, live_in_pools, live_elsewhere; /* a pool is a mapping of the allocator's */
    uint64_t stacks, own;
};

void pmcsdk_account_note_block(uintptr_t address)
{
    known.noted[mix_bits(address / MIB) % COUNT_OF(known.noted)] = address;
}

/* ---- Clues ---- */

static void add_clue(struct buffer *clues, uintptr_t address, enum clue_kind kind,
                     const struct heap_block *block)
{
    if (address != 0)
        pmcsdk_buffer_add(clues, &(struct clue){address, kind, block}, sizeof(struct clue));
}

static int by_address(const void *a, const void *b)
{
    return compare_u64(((const struct clue *)a)->address, ((const struct clue *)b)->address);
}

static void gather_clues(struct survey *survey, const struct heap_reading *reading,
                         struct buffer *clues)
{
    uint32_t cursor = 0;

    for (uint32_t i = 0; i < reading->live_count; i++)
        add_clue(clues, blocks_of(reading)[i].address, LIVE_BLOCK, &blocks_of(reading)[i]);
    for (size_t i = 0; i < COUNT_OF(known.noted); i++)
        add_clue(clues, EXCHANGE(known.noted[i], 0, RELAXED), PAST_BLOCK, NULL);
    for (size_t i = 0; i < known.in_use.size / sizeof(uintptr_t); i++)
        add_clue(clues, ((const uintptr_t *)(void *)known.in_use.data)[i], PAST_BLOCK, NULL);
    pmcsdk_buffer_free(&known.in_use);
    for (const struct thread_state *thread; (thread = pmcsdk_threads_next(&cursor)) != NULL;) {
        const uintptr_t start = (uintptr_t)thread->own_altstack.ss_sp;

        add_clue(clues, excess(LOAD(thread->bounds.top, RELAXED), 1), STACK_TOP, NULL);
        add_clue(clues, start, THREAD_STATE, NULL);
        survey->own += pmcsdk_resident_bytes(survey->page_map, start,
                                             (uintptr_t)(thread->ring.words + thread->ring_words));
    }
    survey->clue = survey->clues_end = (const struct clue *)(void *)clues->data;
    if (clues->size != 0) {
        pmcsdk_sort(clues->data, clues->size / sizeof(struct clue), sizeof(struct clue),
                    by_address);
        survey->clues_end += clues->size / sizeof(struct clue);
    }
}

/* ---- Mappings ---- */

/* A large block may be mostly untouched. */
static uint64_t resident_weight(int page_map, const struct heap_block *block)
{
    const uintptr_t page_bytes = getauxval(AT_PAGESZ);
    const uintptr_t start = round_down(block->address, page_bytes);
    const uintptr_t end = round_up(block->address + (uintptr_t)block->bytes, page_bytes);

    return block->bytes < page_bytes ? block->weight
                                     : u64_of((double)block->weight *
                                              (double)pmcsdk_resident_bytes(page_map, start, end) /
                                              (double)(end - start));
}

struct contents {
    bool has_block, is_ours;
    uintptr_t stack_top;
    uint64_t live;
};

static struct contents contents_of(struct survey *survey, const struct mapping *mapping)
{
    struct contents contents = {false, false, 0, 0};

    for (; survey->clue < survey->clues_end && survey->clue->address < mapping->end;
         survey->clue++) {
        const struct clue *clue = survey->clue;

        if (clue->address < mapping->start)
            continue;
        contents.has_block |= clue->kind == LIVE_BLOCK || clue->kind == PAST_BLOCK;
        contents.is_ours |= clue->kind == THREAD_STATE;
        contents.stack_top = clue->kind == STACK_TOP ? clue->address + 1 : contents.stack_top;
        contents.live += clue->block != NULL ? resident_weight(survey->page_map, clue->block) : 0;
    }
    return contents;
}

/* glibc gives each large block a mapping, which the kernel may join to one of the program's. */
static bool is_pool(const struct mapping *mapping, const struct contents *contents)
{
    return strcmp(mapping->name, "[heap]") == 0 ||
           (contents->has_block && !contents->is_ours && contents->stack_top == 0 &&
            (!pmcsdk_heap_is_libcs() || mapping->start % LIBC_HEAP_BYTES == 0));
}

static void survey_mapping(const struct mapping *mapping, void *argument)
{
    struct survey *survey = argument;
    const struct contents contents = contents_of(survey, mapping);
    const uintptr_t start = (uintptr_t)mapping->start, end = (uintptr_t)mapping->end;
    const bool is_anonymous = mapping->name[0] == '\0' || mapping->name[0] == '[';
    const bool is_guarded = survey->guard_end == start && !contents.is_ours && !contents.has_block;

    survey->guard_end =
        is_anonymous && strncmp(mapping->modes, "---", 3) == 0 && end - start <= LARGEST_GUARD_BYTES
            ? end
            : 0;
    if (!is_anonymous || strncmp(mapping->modes, "rw", 2) != 0)
        return;
    if (is_pool(mapping, &contents)) {
        survey->pooled += pmcsdk_resident_bytes(survey->page_map, start, end);
        survey->live_in_pools += contents.live;
        pmcsdk_buffer_add(&known.in_use, &start, sizeof start);
        return;
    }
    survey->live_elsewhere += contents.live;
    if (strcmp(mapping->name, "[stack]") == 0 || (is_guarded && contents.stack_top == 0))
        survey->stacks += pmcsdk_resident_bytes(survey->page_map, start, end);
    else if (is_guarded || (contents.stack_top != 0 && !contents.has_block))
        survey->stacks += pmcsdk_resident_bytes(survey->page_map, start, contents.stack_top);
}

/* ---- The account ---- */

/* The host runs on meanwhile, and the live heap is an estimate, so the parts may not quite fit. */
static void share_out(struct resident *account, const struct survey *survey)
{
    const uint64_t live_in_pools = min_u64(survey->live_in_pools, survey->pooled);
    const struct {
        enum resident_part part;
        uint64_t bytes;
    } claims[] = {{RESIDENT_STACKS, survey->stacks},
                  {RESIDENT_ALLOCATOR, survey->pooled - live_in_pools},
                  {RESIDENT_HEAP, live_in_pools},
                  {RESIDENT_PROFILER, survey->own},
                  {RESIDENT_HEAP, survey->live_elsewhere},
                  {RESIDENT_MAPPINGS, UINT64_MAX}};

    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        const uint64_t bytes = min_u64(claims[i].bytes, account->bytes[RESIDENT_UNKNOWN]);

        account->bytes[claims[i].part] += bytes;
        account->bytes[RESIDENT_UNKNOWN] -= bytes;
    }
}

struct resident pmcsdk_account_take(const struct heap_reading *reading)
{
    struct survey survey = {.page_map = pmcsdk_page_map_open(),
                            .own =
                                pmcsdk_arenas_bytes() + pmcsdk_heap_bytes() + reading->blocks.size};

    if (LIBC_IS_MUSL)
        pmcsdk_warn_in_reports(
            WARN_RESIDENT,
            "musl's allocator cannot be told from the program's own mappings next to it, which "
            "so count as the allocator's");
    struct resident account = {{0}};
    struct resident_kinds kinds;
    struct buffer clues = {0};
    bool is_surveyed = false;

    if (survey.page_map >= 0) {
        survey.own += pmcsdk_resident_bytes(survey.page_map, (uintptr_t)pmcsdk_rules,
                                            (uintptr_t)(pmcsdk_rules + 1));
        gather_clues(&survey, reading, &clues);
        is_surveyed = !clues.failed && pmcsdk_each_mapping(survey_mapping, &survey) == 0;
        SYS(close, survey.page_map);
    }
    pmcsdk_buffer_free(&clues);
    if (!pmcsdk_resident_kinds(&kinds))
        return account;
    account.bytes[RESIDENT_FILES] = kinds.files;
    account.bytes[RESIDENT_SHARED] = kinds.shared;
    account.bytes[RESIDENT_UNKNOWN] = kinds.anonymous;
    if (is_surveyed)
        share_out(&account, &survey);
    return account;
}

void pmcsdk_account_forget(bool is_whole)
{
    if (is_whole)
        pmcsdk_buffer_free(&known.in_use);
    memset(&known, 0, sizeof known);
}

/* One mapping per thread: a guard page, the alternate stack, the state, memory for the first
 * scopes, and the ring. An idle thread touches two pages of it. */
#include "src/capture/thread_pool.h"

#include "src/capture/lifetimes.h"
#include "src/capture/scope_histograms.h"

#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_SPARE = 128 };

/* The host's own SA_ONSTACK handlers run on this too, where it has no alternate stack. */
#define ALTSTACK_BYTES (64 * KIB)

static struct thread_state *spare[MAX_SPARE];
static unsigned spare_count;
static uint32_t lowest_free_slot;

/* A quarter of it holds a tenth of a second of typical stacks; past that, the handler wakes the
 * service thread. A 32-bit host with many threads needs the address space more. */
static size_t ring_bytes(bool for_bursts)
{
    const uint64_t hz = NS_PER_S / pmcsdk_capture.plan.period_ns;
    const bool is_crowded = sizeof(void *) == 4 && pmcsdk_capture.slots_used >= 64;
    const size_t wanted = !for_bursts                                 ? 0
                          : plan_needs_samplers(&pmcsdk_capture.plan) ? MIB
                                                                      : 256 * KIB;
    size_t bytes = 32 * KIB;

    while (!is_crowded && bytes < max_u64(hz * RING_BYTES_PER_HZ, wanted) && bytes < MIB)
        bytes *= 2;
    return bytes;
}

static char *first_scopes(struct thread_state *thread)
{
    return (char *)(thread + 1);
}

static struct thread_state *map_state(void)
{
    const size_t page = getauxval(AT_PAGESZ), ring = ring_bytes(true);
    const size_t altstack = round_up(ALTSTACK_BYTES + pmcsdk_least_altstack_bytes, page);
    const size_t bytes = page + altstack + sizeof(struct thread_state) + FIRST_SCOPES_BYTES + ring;
    const long address =
        SYS(mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (address < 0 && address > -4096)
        return NULL;
    if (SYS(mprotect, address, page, PROT_NONE) != 0) {
        SYS(munmap, address, bytes);
        return NULL;
    }
    struct thread_state *thread = (struct thread_state *)((uintptr_t)address + page + altstack);
    thread->own_altstack = (stack_t){.ss_sp = (char *)thread - altstack, .ss_size = altstack};
    thread->ring.words = (uint64_t *)(first_scopes(thread) + FIRST_SCOPES_BYTES);
    thread->ring.capacity = ring_bytes(false) / sizeof(uint64_t);
    thread->ring_words = ring / sizeof(uint64_t);
    return thread;
}

static void unmap_state(const struct thread_state *thread)
{
    const uintptr_t start = (uintptr_t)thread->own_altstack.ss_sp - getauxval(AT_PAGESZ);
    sys_unmap((void *)start, (uintptr_t)(thread->ring.words + thread->ring_words) - start);
}

/* Not memset(): ThreadSanitizer would see that, but not the lock that orders it. */
static void zero(void *memory, size_t bytes)
{
    for (volatile uint64_t *word = memory; bytes >= sizeof *word; bytes -= sizeof *word)
        *word++ = 0;
}

static void clear_state(struct thread_state *thread, size_t scope_bytes_used)
{
    const stack_t altstack = thread->own_altstack;
    const uint64_t ring_words = thread->ring_words;
    const struct ring ring = {.words = thread->ring.words, .capacity = thread->ring.capacity};

    zero(first_scopes(thread), scope_bytes_used);
    zero(thread, offsetof(struct thread_state, stack));
    thread->own_altstack = altstack;
    thread->ring = ring;
    thread->ring_words = ring_words;
}

struct thread_state *pmcsdk_thread_pool_take(void)
{
    uint32_t slot = lowest_free_slot;

    while (slot < slot_count() && slot_thread(slot) != NULL)
        slot++;
    if (slot == MAX_THREADS || chunks_reach(&pmcsdk_capture.slots, slot_shape, slot) == NULL ||
        chunks_reach(&pmcsdk_lifetimes, lifetime_shape, slot) == NULL)
        return NULL;
    struct thread_state *thread = spare_count > 0 ? spare[--spare_count] : map_state();
    if (thread == NULL)
        return NULL;

    pmcsdk_scope_tree_init(&thread->scopes, &thread->bounds, &thread->counters,
                           &pmcsdk_capture.memory, first_scopes(thread));
    thread->index = slot;
    thread->life = THREAD_STARTING;
    thread->random = pmcsdk_inline_ticks();
    lowest_free_slot = slot + 1;
    STORE(slot_at(slot)->thread, thread, RELEASE); /* pairs with pmcsdk_threads_next() */
    STORE(pmcsdk_capture.slots_used, (uint32_t)max_u64(pmcsdk_capture.slots_used, slot + 1),
          RELEASE);
    return thread;
}

void pmcsdk_thread_pool_give_back(struct thread_state *thread)
{
    pmcsdk_histograms_give_back(&thread->scopes);
    const size_t scope_bytes_used = pmcsdk_scope_tree_free(&thread->scopes);

    STORE(slot_at(thread->index)->tid, 0, RELAXED);
    STORE(slot_at(thread->index)->thread, NULL, RELAXED);
    lowest_free_slot = (uint32_t)min_u64(lowest_free_slot, thread->index);
    if (spare_count < MAX_SPARE && LOAD(pmcsdk_capture.running, RELAXED)) {
        clear_state(thread, scope_bytes_used);
        spare[spare_count++] = thread;
    } else {
        unmap_state(thread);
    }
}

void pmcsdk_thread_pool_trim(void)
{
    while (spare_count > 0)
        unmap_state(spare[--spare_count]);
}

/* The rules for the code that samples have met, by page, with a memo of exact addresses in front.
 *
 * One writer at a time adds and forgets pages; any number of signal handlers read meanwhile. The
 * memory is never given back, so a reader that loses a race reads harmless words, and `generation`
 * tells it so. */
#pragma once

#include "src/kern_iface/chunks.h"
#include "src/unwind/rule.h"

enum {
    RULE_PAGE_BYTES = 4096,
    RULE_MEMO_BITS = 12,
    RULE_DIRECTORY_SLOTS = 1 << 15,
};

/* All zeros is empty. The pool is mapped as it fills, up to 8 MiB. */
struct rule_cache {
    shared_u64 generation; /* rises when anything is forgotten */
    uint32_t pool_used, directory_used;
    uint32_t pool_forgotten; /* words of `pool_used` */
    bool has_generated_code; /* so code without a rule is taken to keep a frame pointer */
    /* The two words are written apart; `check` holds the address XOR the rule, so that a mixed pair
     * matches no address. */
    struct __attribute__((aligned(16))) {
        shared_u64 check;
        unwind_rule rule;
    } memo[1 << RULE_MEMO_BITS];
    shared_u64 directory[RULE_DIRECTORY_SLOTS]; /* a page's number, and where its rows are */
    struct chunks pool;                         /* per page: a count, then that many rows */
};

/* Adds a page, in the mode that its address has. A row is a rule OR the offset from which it holds;
 * they ascend, from offset 0. Without memory for it, the page stays missing. */
void pmcsdk_rule_cache_add_page(struct rule_cache *cache, uintptr_t page, const uint64_t *rows,
                                size_t count);

/* Forgets every page that overlaps the range. */
void pmcsdk_rule_cache_forget(struct rule_cache *cache, uintptr_t start, uintptr_t end);

/* The part of rule_cache_find() behind the memo. */
unwind_rule pmcsdk_rule_cache_search(struct rule_cache *cache, uintptr_t pc, uint64_t generation);

static inline uint64_t rule_cache_generation(const struct rule_cache *cache)
{
    return LOAD(cache->generation, ACQUIRE); /* pairs with the writer's increment */
}

/* Return addresses differ in their low bits, and this is on the path from each frame to the
 * next. */
static inline size_t rule_memo_slot(uintptr_t pc)
{
    return pc / ARCH_INSTRUCTION_BYTES & ((1U << RULE_MEMO_BITS) - 1);
}

/* That of address 0 must not match an empty slot. */
static inline uint64_t rule_memo_key(uintptr_t pc, uint64_t generation)
{
    return pc ^ ~generation << 48;
}

/* Signal-safe. */
static inline unwind_rule rule_cache_find(struct rule_cache *cache, uintptr_t pc,
                                          uint64_t generation)
{
    const size_t slot = rule_memo_slot(pc);
    const unwind_rule rule = LOAD(cache->memo[slot].rule, RELAXED);

    if (LIKELY((LOAD(cache->memo[slot].check, RELAXED) ^ rule) == rule_memo_key(pc, generation)))
        return rule;
    return pmcsdk_rule_cache_search(cache, pc, generation);
}

#include "src/kern_iface/fork_generation.h"

#include "src/kern_iface/sys.h"

/* Stands for a page that the kernel could not give. The generation is then the pid, which takes a
 * system call. */
static uint32_t no_page;

/* A word that is zeroed in a forked child, however it was forked; or &no_page. */
static uint32_t *map_generation_word(void)
{
    void *memory = sys_map(sizeof no_page);

    if (memory == NULL)
        return &no_page;
    if (SYS(madvise, memory, sizeof no_page, MADV_WIPEONFORK) == 0)
        return memory;
    sys_unmap(memory, sizeof no_page);
    return &no_page;
}

static uint32_t *generation_word(void)
{
    static uint32_t *shared;
    uint32_t *word = LOAD(shared, ACQUIRE); /* pairs with the swap below */

    if (LIKELY(word != NULL))
        return word;
    uint32_t *fresh = map_generation_word();
    if (COMPARE_AND_SWAP(shared, &word, fresh))
        return fresh;
    if (fresh != &no_page)
        sys_unmap(fresh, sizeof *fresh);
    return word;
}

uint32_t pmcsdk_fork_generation(void)
{
    static uint32_t issued; /* a child inherits this, and so goes on from there */
    uint32_t *word = generation_word();

    if (word == &no_page)
        return (uint32_t)sys_getpid();
    uint32_t generation = LOAD(*word, RELAXED);
    if (LIKELY(generation != 0))
        return generation;
    const uint32_t fresh = FETCH_ADD(issued, 1, RELAXED) + 1;
    return COMPARE_AND_SWAP(*word, &generation, fresh) ? fresh : generation;
}

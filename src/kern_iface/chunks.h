/* A table that is mapped as it grows, so that a host which locks its memory pays only for what is
 * used. Each chunk is twice as large as the last. Items start as zeros, never move, and are never
 * freed. Everything here is signal-safe and lock-free. */
#pragma once

#include "src/kern_iface/sys.h"

enum { MAX_CHUNKS = 16 };

/* All zeros is empty. */
struct chunks {
    void *memory[MAX_CHUNKS];
};

/* Every call on one table must give the same. */
struct chunk_shape {
    size_t item_bytes;
    size_t first_items; /* a power of two */
};

/* What *block points to, which the first caller maps. NULL if there is no memory. */
static inline void *map_once(void **block, size_t bytes)
{
    void *memory = LOAD(*block, ACQUIRE); /* pairs with the swap below */
    void *fresh = memory == NULL ? sys_map(bytes) : NULL;

    if (fresh == NULL)
        return memory;
    if (COMPARE_AND_SWAP(*block, &memory, fresh))
        return fresh;
    sys_unmap(fresh, bytes);
    return memory;
}

static inline unsigned chunk_number(struct chunk_shape shape, size_t index)
{
    return 31U - (unsigned)__builtin_clz((unsigned)(index / shape.first_items + 1));
}

/* The index of the first item in a chunk. */
static inline size_t chunk_start(struct chunk_shape shape, unsigned number)
{
    return (shape.first_items << number) - shape.first_items;
}

/* NULL if the chunk of that item has not been mapped. */
static inline void *chunks_find(const struct chunks *chunks, struct chunk_shape shape, size_t index)
{
    const unsigned number = chunk_number(shape, index);
    char *memory = (char *)LOAD(chunks->memory[number], ACQUIRE); /* pairs with map_once() */

    return memory != NULL ? memory + (index - chunk_start(shape, number)) * shape.item_bytes : NULL;
}

/* Maps the chunk of that item if need be. NULL if there is no memory. */
static inline void *chunks_reach(struct chunks *chunks, struct chunk_shape shape, size_t index)
{
    const unsigned number = chunk_number(shape, index);

    if (number >= MAX_CHUNKS)
        return NULL;
    map_once(&chunks->memory[number], (shape.first_items << number) * shape.item_bytes);
    return chunks_find(chunks, shape, index);
}

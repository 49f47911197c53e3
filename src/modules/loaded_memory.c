#include "src/modules/loaded_memory.h"

#include "src/kern_iface/chunks.h"
#include "src/kern_iface/peek.h"
#include "src/kern_iface/proc.h"

#include <string.h>

enum { BLOCK_BYTES = 1024, BLOCKS = 32, NOT_OPENED = -1, UNUSABLE = -2 };

static struct {
    bool is_at_risk;
    int file;
    uintptr_t addresses[BLOCKS]; /* 0 for an empty block */
    void *blocks;                /* mapped at their first use */
} copies;

void pmcsdk_loaded_memory_forget(void)
{
    memset(copies.addresses, 0, sizeof copies.addresses);
}

void pmcsdk_loaded_memory_open(bool is_at_risk)
{
    copies.is_at_risk = is_at_risk;
    copies.file = NOT_OPENED;
    pmcsdk_loaded_memory_forget();
}

void pmcsdk_loaded_memory_close(void)
{
    if (copies.file >= 0)
        SYS(close, copies.file);
}

/* An emulator's file shows the emulator's memory, so it must first show a word that we know. */
static int open_memory_file(void)
{
    static const void *const own_address = &own_address;
    const int file = pmcsdk_proc_open_memory();
    const void *seen = NULL;

    if (file < 0)
        return UNUSABLE;
    pmcsdk_proc_read_memory(file, &seen, (uintptr_t)own_address, sizeof seen);
    if (seen == own_address)
        return file;
    SYS(close, file);
    return UNUSABLE;
}

/* Where pmcsdk_peek() cannot have the kernel copy, it could fault on what is being unmapped. */
static bool copy_block(char *block, uintptr_t address)
{
    if (copies.is_at_risk && copies.file == NOT_OPENED && !pmcsdk_peek_is_atomic())
        copies.file = open_memory_file();
    return (copies.file >= 0 ? pmcsdk_proc_read_memory(copies.file, block, address, BLOCK_BYTES)
                             : pmcsdk_peek(block, address, BLOCK_BYTES)) == BLOCK_BYTES;
}

static const char *block_at(uintptr_t address)
{
    const size_t slot = address / BLOCK_BYTES % BLOCKS;
    char(*blocks)[BLOCK_BYTES] = map_once(&copies.blocks, (size_t)BLOCKS * BLOCK_BYTES);

    if (blocks != NULL && copies.addresses[slot] != address)
        copies.addresses[slot] = copy_block(blocks[slot], address) ? address : 0;
    return copies.addresses[slot] != 0 ? blocks[slot] : NULL;
}

bool pmcsdk_loaded_memory_read(uintptr_t address, void *out, size_t bytes)
{
    for (size_t done = 0, piece; done < bytes; done += piece) {
        const size_t offset = (address + done) % BLOCK_BYTES;
        const char *block = block_at(address + done - offset);

        if (block == NULL)
            return false;
        piece = min_u64(bytes - done, BLOCK_BYTES - offset);
        /* libunwind reads a word for each byte, and a copy of any length is slow to start. */
        if (piece == sizeof(uintptr_t))
            memcpy((char *)out + done, block + offset, sizeof(uintptr_t));
        else
            memcpy((char *)out + done, block + offset, piece);
    }
    return true;
}

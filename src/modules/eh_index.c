#include "src/modules/eh_index.h"

#include <dwarf.h>

/* Both are relative to the header. */
struct entry {
    int32_t start, description;
};

struct eh_index pmcsdk_eh_index_open(object_reader *read, void *object, uintptr_t header)
{
    struct {
        uint8_t version, frames_encoding, count_encoding, table_encoding;
        int32_t frames;
        uint32_t count;
    } fields;
    const bool usual = header != 0 && read(object, header, &fields, sizeof fields) &&
                       fields.version == 1 && (fields.frames_encoding & 7) == DW_EH_PE_udata4 &&
                       fields.count_encoding == DW_EH_PE_udata4 &&
                       fields.table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);

    return (struct eh_index){read, object, header, header + sizeof fields,
                             usual ? fields.count : 0};
}

static bool read_entry(const struct eh_index *index, uint32_t number, struct entry *entry)
{
    return number < index->count &&
           index->read(index->object, index->table + number * sizeof *entry, entry, sizeof *entry);
}

uintptr_t pmcsdk_eh_index_start(const struct eh_index *index, uint32_t number)
{
    struct entry entry;
    return read_entry(index, number, &entry) ? index->header + (uintptr_t)entry.start : UINTPTR_MAX;
}

uint32_t pmcsdk_eh_index_rank(const struct eh_index *index, uintptr_t address)
{
    uint32_t low = 0, high = index->count;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (pmcsdk_eh_index_start(index, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pmcsdk_eh_index_describe(const struct eh_index *index, uintptr_t address,
                              struct eh_description *out)
{
    struct entry entry;
    struct {
        uint32_t length, common;
        int32_t start; /* relative to itself */
        uint32_t code_bytes;
    } head;

    if (!read_entry(index, pmcsdk_eh_index_rank(index, address) - 1, &entry))
        return false;
    const uintptr_t start = index->header + (uintptr_t)entry.start;
    const uintptr_t description = index->header + (uintptr_t)entry.description;

    /* That the two starts agree shows that the description is encoded as compilers do by
     * default. */
    if (!index->read(index->object, description, &head, sizeof head) ||
        description + 2 * sizeof(uint32_t) + (uintptr_t)head.start != start)
        return false;
    *out = (struct eh_description){start, description + sizeof head,
                                   description + sizeof head.length + head.length};
    return address - start < head.code_bytes;
}

uintptr_t pmcsdk_eh_index_enclosing(const struct eh_index *index, uintptr_t address)
{
    struct eh_description description;
    return pmcsdk_eh_index_describe(index, address, &description) ? description.function : 0;
}

#include "src/symbols/helper/mini_debug_info.h"

#include "src/symbols/suffixes.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int find_no_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

void pmcsdk_read_mini_debug_info(struct answers *answers, int elf_fd)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_file};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module =
        session != NULL ? dwfl_report_elf(session, "", "", elf_fd, 0, true) : NULL;
    const int count = module != NULL ? dwfl_module_getsymtab(module) : -1;

    pmcsdk_check_memory();
    if (count < 0)
        _exit(HELPER_CANNOT_READ_DWARF);
    for (int i = 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);

        if (name == NULL || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        for (size_t at = first_address_from(answers->addresses, answers->count, start);
             at < answers->count && answers->addresses[at] - start < symbol.st_size; at++) {
            if (answers->places[at].stage != WAITING)
                continue;
            char *stem = strndup(name, length_without_suffixes(name));

            if (stem == NULL)
                pmcsdk_exit_for_memory();
            pmcsdk_place_push_frame(&answers->places[at], (struct source_frame){.name = stem});
            pmcsdk_answers_send(answers, &answers->places[at]);
            free(stem);
        }
    }
}

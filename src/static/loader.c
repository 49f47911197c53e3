#include "src/static/loader.h"

#include "src/arch/arch.h"
#include "src/kern_iface/zlib_calls.h"
#include "src/unwind/libunwind_calls.h"

#include <string.h>
#include <sys/auxv.h>

/* ---- The list of objects: the program, and the kernel's vDSO ---- */

struct r_debug pmcsdk_static__r_debug;
const struct r_debug *pmcsdk_static__dl_debug_addr = &pmcsdk_static__r_debug;

static void describe(struct link_map *entry, uintptr_t bias, const ElfW(Phdr) * headers,
                     size_t count)
{
    entry->l_addr = bias;
    for (size_t i = 0; i < count; i++)
        if (headers[i].p_type == PT_DYNAMIC)
            entry->l_ld = (ElfW(Dyn) *)(bias + headers[i].p_vaddr);
}

static int describe_program(struct dl_phdr_info *program, size_t size, void *entry)
{
    (void)size;
    describe(entry, program->dlpi_addr, program->dlpi_phdr, program->dlpi_phnum);
    return 1;
}

/* The first look-up comes before the library reads this, and before any thread. */
static void list_objects(void)
{
    static char vdso_name[] = "linux-vdso.so.1";
    static struct link_map program, vdso = {.l_name = vdso_name, .l_prev = &program};
    const uintptr_t start = getauxval(AT_SYSINFO_EHDR);

    dl_iterate_phdr(describe_program, &program);
    if (start != 0) {
        const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)start;
        const ElfW(Phdr) *headers = (const ElfW(Phdr) *)(start + file->e_phoff);

        describe(&vdso, start - headers->p_vaddr + headers->p_offset, headers, file->e_phnum);
        program.l_next = &vdso;
    }
    pmcsdk_static__r_debug = (struct r_debug){.r_version = 1, .r_map = &program};
}

/* ---- Functions ---- */

extern void __pthread_get_minstack(void) __attribute__((weak));

#define AS_TEXT(symbol) #symbol
#define AS_ROW(symbol) {AS_TEXT(symbol), (void (*)(void))(symbol)},

static const struct named_function carried[] = {LIBUNWIND_FUNCTIONS(AS_ROW) ZLIB_FUNCTIONS(AS_ROW)
                                                    AS_ROW(__pthread_get_minstack){NULL, NULL}};

static uintptr_t find_in(const struct named_function *table, const char *name)
{
    while (table->name != NULL && strcmp(table->name, name) != 0)
        table++;
    return (uintptr_t)table->function;
}

void *pmcsdk_static_dlopen(const char *file, int mode)
{
    (void)mode;
    return strcmp(file, ARCH_LIBUNWIND) == 0 || strcmp(file, ZLIB_FILE) == 0
               ? (void *)(uintptr_t)carried
               : NULL;
}

void *pmcsdk_static_dlsym(void *library, const char *name)
{
    const uintptr_t function = find_in(pmcsdk_static_libc, name);

    (void)library;
    if (pmcsdk_static__r_debug.r_map == NULL)
        list_objects();
    return (void *)(function != 0 ? function : find_in(carried, name));
}

void *pmcsdk_static_dlvsym(void *library, const char *name, const char *version)
{
    (void)version;
    return pmcsdk_static_dlsym(library, name);
}

int pmcsdk_static_dladdr(const void *address, Dl_info *info)
{
    (void)address, (void)info;
    return 0;
}

char *pmcsdk_static_dlerror(void)
{
    static char text[] = "a static program loads no library";
    return text;
}

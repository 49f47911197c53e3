/* What Debian's static libstdc++ and libgcc_eh expect of glibc, and musl lacks. Only the tests need
 * C++. */
#include <link.h>
#include <locale.h>
#include <stdint.h>
#include <sys/random.h>
#include <time.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c) */

char __libc_single_threaded;

const unsigned short **__ctype_b_loc(void);
const int **__ctype_tolower_loc(void), **__ctype_toupper_loc(void);

/* libstdc++ reads glibc's struct. To musl, its zeros are the C locale. */
static struct {
    void *categories[13];
    const unsigned short *classes;
    const int *to_lower, *to_upper;
} c_locale;

void *__newlocale(void)
{
    c_locale.classes = *__ctype_b_loc();
    c_locale.to_lower = *__ctype_tolower_loc();
    c_locale.to_upper = *__ctype_toupper_loc();
    return &c_locale;
}

void *__duplocale(void *locale)
{
    return locale;
}

void __freelocale(void) {}

size_t __strftime_l(char *out, size_t size, const char *format, const struct tm *time)
{
    return strftime(out, size, format, time);
}

uint32_t arc4random(void)
{
    uint32_t value = 0;
    return getrandom(&value, sizeof value, 0) > 0 ? value : 0;
}

/* No test needs the destructor of a thread's variable to run. */
int __cxa_thread_atexit_impl(void)
{
    return 0;
}

struct found_object {
    uint64_t flags;
    uintptr_t start, end, link_map, eh_frame_header;
};

static int look_in(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct found_object *found = argument;
    int is_here = 0;

    (void)size;
    found->eh_frame_header = 0;
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        is_here |=
            at->p_type == PT_LOAD && found->start - object->dlpi_addr - at->p_vaddr < at->p_memsz;
        if (at->p_type == PT_GNU_EH_FRAME)
            found->eh_frame_header = object->dlpi_addr + at->p_vaddr;
    }
    return is_here;
}

int _dl_find_object(uintptr_t address, struct found_object *found)
{
    found->start = address;
    return dl_iterate_phdr(look_in, found) != 0 ? 0 : -1;
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c) */

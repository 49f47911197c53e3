/* What stands in for the dynamic loader in a static program. packaging/static_parts.sh makes the
 * library call these in place of libc's functions of the same names. */
#pragma once

#include <dlfcn.h>
#include <link.h>

struct named_function {
    const char *name; /* NULL after the last */
    void (*function)(void);
};

/* libc's own definitions of all that we wrap. The script writes it. */
extern const struct named_function pmcsdk_static_libc[];

extern struct r_debug pmcsdk_static__r_debug;
extern const struct r_debug *pmcsdk_static__dl_debug_addr; /* musl's name */

void *pmcsdk_static_dlopen(const char *file, int mode);
void *pmcsdk_static_dlsym(void *library, const char *name);
void *pmcsdk_static_dlvsym(void *library, const char *name, const char *version);
int pmcsdk_static_dladdr(const void *address, Dl_info *info);
char *pmcsdk_static_dlerror(void);

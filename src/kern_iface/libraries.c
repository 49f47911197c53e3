#include "src/kern_iface/libraries.h"

#include "src/base/which_libc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static const char origin[] = "$ORIGIN/";

/* musl expands $ORIGIN only in a run path, so this builds the path of a file near our own. The
 * caller frees it. NULL with glibc, or if our folder is unknown or cannot be trusted. */
static char *path_beside_us(const char *subfolder, const char *name)
{
    char *path;
    Dl_info self;

    if (!LIBC_IS_MUSL || getauxval(AT_SECURE) != 0 || dladdr(origin, &self) == 0 ||
        self.dli_fname[0] != '/')
        return NULL;
    const int length = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);

    return asprintf(&path, "%.*s/%s%s", length, self.dli_fname, subfolder, name) >= 0 ? path : NULL;
}

void *pmcsdk_open_library(const char *name)
{
    const size_t length = strlen(origin);
    char *path = strncmp(name, origin, length) == 0 ? path_beside_us("", name + length) : NULL;
    void *library = dlopen(path != NULL ? path : name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    free(path);
    return library;
}

void *pmcsdk_open_dependency(const char *name)
{
    char *brought = path_beside_us("pmcsdk/", name);
    void *library = brought != NULL ? pmcsdk_open_library(brought) : NULL;

    free(brought);
    if (library == NULL)
        library = pmcsdk_open_library(name);
    if (LIBC_IS_MUSL && library != NULL)
        (void)dlerror(); /* musl keeps an error until it is read */
    return library;
}

any_function *pmcsdk_find_function(void *library, const char *name)
{
    const union {
        void *object;
        any_function *function;
    } symbol = {dlsym(library, name)};

    return symbol.function;
}

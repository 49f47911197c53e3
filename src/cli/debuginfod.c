#include "src/cli/debuginfod.h"

#include "src/cli/tool.h"
#include "src/kern_iface/libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It is loaded only when asked for, since it brings libcurl and some thirty other libraries. */
static struct {
    void *client;
    int (*find_debug_file)(void *client, const char *id, int zero, char **path);
    int (*find_source)(void *client, const char *id, int zero, const char *name, char **path);
} library;

bool has_debuginfod(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls != NULL && urls[strspn(urls, " ")] != '\0';
}

static bool load(void)
{
    static bool was_tried;

    if (was_tried || !has_debuginfod())
        return library.client != NULL;
    was_tried = true;
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);

    if (handle == NULL) {
        complain("DEBUGINFOD_URLS is not used, because libdebuginfod1 is not installed");
        return false;
    }
    library.find_debug_file = (__typeof__(library.find_debug_file))pmcsdk_find_function(
        handle, "debuginfod_find_debuginfo");
    library.find_source =
        (__typeof__(library.find_source))pmcsdk_find_function(handle, "debuginfod_find_source");
    library.client = ((void *(*)(void))pmcsdk_find_function(handle, "debuginfod_begin"))();
    return library.client != NULL;
}

/* After any failure but the file's absence, the next would only wait as long again. */
static bool take(int fd, char *found, char path[PATH_MAX])
{
    if (fd >= 0) {
        (void)snprintf(path, PATH_MAX, "%s", found);
        close(fd);
        free(found);
    } else if (fd != -ENOENT && fd != -EINVAL) {
        complain("no more is asked of DEBUGINFOD_URLS, because a request failed: %s",
                 strerror(-fd));
        library.client = NULL;
    }
    return fd >= 0;
}

bool fetch_debug_file(const char *build_id, char path[PATH_MAX])
{
    char *found = NULL;
    const int fd = load() ? library.find_debug_file(library.client, build_id, 0, &found) : -ENOENT;

    return take(fd, found, path);
}

bool fetch_source_file(const char *build_id, const char *name, char path[PATH_MAX])
{
    char *found = NULL;
    const int fd =
        load() ? library.find_source(library.client, build_id, 0, name, &found) : -ENOENT;

    return take(fd, found, path);
}

#include "src/cli/spool.h"

#include "src/cli/tool.h"
#include "src/runtime/record_protocol.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A server that drops its uid must still be able to write here. Anyone may who knows the inner
 * name, and nobody else can list the outer folder to learn it. */
bool spool_create(struct spool *spool)
{
    const char *root = getenv("TMPDIR");

    if (root == NULL || root[0] != '/' || strpbrk(root, ",%") != NULL ||
        strlen(root) > sizeof spool->outer / 2)
        root = "/tmp";
    (void)snprintf(spool->outer, sizeof spool->outer, "%s/pmcsdk-XXXXXX", root);
    if (mkdtemp(spool->outer) != NULL) {
        (void)snprintf(spool->path, sizeof spool->path, "%s/XXXXXX", spool->outer);
        if (mkdtemp(spool->path) != NULL && chmod(spool->path, 01733) == 0 &&
            chmod(spool->outer, 0711) == 0)
            return true;
        const int code = errno;
        spool_remove(spool);
        errno = code;
    }
    complain("cannot make a temporary folder in '%s': %s; set TMPDIR", root, strerror(errno));
    return false;
}

bool spool_was_reached(const struct spool *spool)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/" RECORD_LOADED_MARK, spool->path);
    return access(path, F_OK) == 0;
}

struct paths spool_logs(const struct spool *spool, struct arena *arena)
{
    DIR *folder = opendir(spool->path);
    struct buffer paths = {0};
    char path[PATH_MAX];

    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        const int length = snprintf(path, sizeof path, "%s/%s", spool->path, entry->d_name);

        if (strstr(entry->d_name, RECORD_LOG_EXTENSION) != NULL)
            pmcsdk_buffer_add(&paths,
                              &(const char *){pmcsdk_arena_text(arena, path, (size_t)length)},
                              sizeof(const char *));
    }
    if (folder != NULL)
        closedir(folder);
    const struct paths logs = {(const void *)pmcsdk_arena_text(arena, pmcsdk_buffer_string(&paths),
                                                               paths.failed ? 0 : paths.size),
                               paths.size / sizeof(const char *)};
    arena->failed |= paths.failed;
    pmcsdk_buffer_free(&paths);
    return logs;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void spool_remove(const struct spool *spool)
{
    char hidden[PATH_MAX];

    /* Or a child that outlives us could add a file meanwhile, and the folder would stay. */
    (void)snprintf(hidden, sizeof hidden, "%s/removed", spool->outer);
    (void)rename(spool->path, hidden);
    nftw(spool->outer, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

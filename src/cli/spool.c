#include "src/cli/spool.h"

#include "src/cli/tool.h"
#include "src/kern_iface/folder.h"
#include "src/kern_iface/proc.h"
#include "src/settings/record_protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* For when TMPDIR is full. Not /dev/shm: a server that finds that full gets SIGBUS. */
static const char *const other_roots[] = {"/tmp", "/var/tmp"};

struct entry_path {
    char text[PATH_MAX];
};

static struct entry_path entry_of(const struct spool_folder *folder, const char *name)
{
    struct entry_path path;

    (void)snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

/* ---- Making and removing it ---- */

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

static void remove_folder(struct spool_folder *folder)
{
    char hidden[PATH_MAX];
    const int code = errno;

    if (folder->outer[0] == '\0')
        return;
    /* It is renamed first, or a child that outlives us could add a file meanwhile, and the folder
     * would stay. */
    (void)snprintf(hidden, sizeof hidden, "%s/removed", folder->outer);
    (void)rename(folder->path, hidden);
    nftw(folder->outer, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    folder->outer[0] = '\0';
    errno = code;
}

/* A server that drops its uid must still be able to write here. Anyone may who knows the inner
 * name, and nobody else can list the outer folder to learn it. */
static bool make_folder(struct spool_folder *folder, const char *root)
{
    (void)snprintf(folder->outer, sizeof folder->outer, "%s/pmcsdk-XXXXXX", root);
    if (mkdtemp(folder->outer) == NULL) {
        folder->outer[0] = '\0';
        return false;
    }
    (void)snprintf(folder->path, sizeof folder->path, "%s/XXXXXX", folder->outer);
    if (mkdtemp(folder->path) != NULL && chmod(folder->path, 01733) == 0 &&
        chmod(folder->outer, 0711) == 0)
        return true;
    remove_folder(folder);
    return false;
}

/* It is no failure if there is no other file system. */
static bool add_spare(struct spool *spool)
{
    struct stat own, other;

    for (size_t i = 0; i < COUNT_OF(other_roots) && stat(spool->main.path, &own) == 0; i++)
        if (stat(other_roots[i], &other) == 0 && other.st_dev != own.st_dev &&
            make_folder(&spool->spare, other_roots[i]))
            return symlink(spool->spare.path, entry_of(&spool->main, RECORD_SPARE_SPOOL).text) == 0;
    return true;
}

static bool make_empty_file(const struct spool *spool, const char *name, mode_t mode)
{
    const struct timespec in_1970[2] = {{0, 0}, {0, 0}};
    const int fd =
        open(entry_of(&spool->main, name).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool is_made = fd >= 0 && fchmod(fd, mode) == 0 && futimens(fd, in_1970) == 0;

    if (fd >= 0)
        close(fd);
    return is_made;
}

static bool make_spool(struct spool *spool, const char *root)
{
    *spool = (struct spool){.failures_fd = -1};
    if (!make_folder(&spool->main, root))
        return false;
    const struct entry_path failures = entry_of(&spool->main, RECORD_FAILURES);

    if (make_empty_file(spool, RECORD_LOADED_MARK, 0666) &&
        make_empty_file(spool, RECORD_BRIEF_LIVES, 0622) && add_spare(spool)) {
        /* Some file systems have no FIFOs, and recording works without. */
        if (mkfifo(failures.text, 0600) == 0 && chmod(failures.text, 0622) == 0)
            spool->failures_fd = open(failures.text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        if (spool->failures_fd >= 0)
            return true;
        if (errno != ENOSPC) {
            unlink(failures.text); /* without a reader, it would say that we have ended */
            return true;
        }
    }
    spool_remove(spool);
    return false;
}

bool spool_create(struct spool *spool)
{
    const char *root = getenv("TMPDIR");

    if (root == NULL || root[0] != '/' || strpbrk(root, ",%") != NULL ||
        strlen(root) > sizeof spool->main.outer / 2)
        root = "/tmp";
    if (make_spool(spool, root))
        return true;
    const int code = errno;
    for (size_t i = 0; i < COUNT_OF(other_roots) && (code == ENOSPC || code == EDQUOT); i++)
        if (make_spool(spool, other_roots[i]))
            return true;
    complain("cannot make a temporary folder in '%s': %s; set TMPDIR", root, strerror(code));
    return false;
}

void spool_remove(struct spool *spool)
{
    remove_folder(&spool->main);
    remove_folder(&spool->spare);
    if (spool->failures_fd >= 0)
        close(spool->failures_fd);
}

const char *spool_with_room(const struct spool *spool)
{
    struct statvfs disk;
    const bool is_full =
        statvfs(spool->main.path, &disk) == 0 && disk.f_bavail * disk.f_bsize < MIB;

    return is_full && spool->spare.outer[0] != '\0' ? spool->spare.path : spool->main.path;
}

/* ---- What the processes have left there ---- */

bool spool_was_reached(const struct spool *spool)
{
    struct stat mark;
    return stat(entry_of(&spool->main, RECORD_LOADED_MARK).text, &mark) != 0 || mark.st_mtime != 0;
}

unsigned spool_count_failures(const struct spool *spool, int *code)
{
    unsigned failures = 0, recoveries = 0;

    for (unsigned char byte; read(spool->failures_fd, &byte, 1) == 1;) {
        *code = byte != 0 ? byte : *code;
        ++*(byte != 0 ? &failures : &recoveries);
    }
    return (unsigned)excess(failures, recoveries);
}

struct search {
    const char *mark; /* the end of its path */
    uint64_t own_start;
    pid_t found;
};

/* Reading a process's mappings holds it up, so those that are older than the tool are left alone.
 */
static void look_at_process(const char *name, void *argument)
{
    struct search *search = argument;
    const pid_t pid = (pid_t)strtol(name, NULL, 10);

    if (pid > 0 && (search->found == 0 || getsid(search->found) == getsid(0)) &&
        pmcsdk_proc_start_time(pid) >= search->own_start &&
        pmcsdk_proc_maps_mention(pid, search->mark))
        search->found = pid;
}

pid_t spool_find_survivor(const struct spool *spool)
{
    const struct entry_path mark = entry_of(&spool->main, RECORD_LOADED_MARK);
    struct search search = {mark.text + (strrchr(spool->main.outer, '/') - spool->main.outer),
                            pmcsdk_proc_start_time(0), 0};

    pmcsdk_each_in_folder("/proc", look_at_process, &search);
    return search.found;
}

static void list_logs(const struct spool_folder *folder, struct buffer *paths, struct arena *arena)
{
    DIR *entries = folder->outer[0] != '\0' ? opendir(folder->path) : NULL;

    for (const struct dirent *entry; entries != NULL && (entry = readdir(entries)) != NULL;) {
        const struct entry_path path = entry_of(folder, entry->d_name);

        if (strstr(entry->d_name, RECORD_LOG_EXTENSION) != NULL)
            pmcsdk_buffer_add(
                paths, &(const char *){pmcsdk_arena_text(arena, path.text, strlen(path.text))},
                sizeof(const char *));
    }
    if (entries != NULL)
        closedir(entries);
}

struct paths spool_logs(const struct spool *spool, struct arena *arena)
{
    struct buffer paths = {0};

    list_logs(&spool->main, &paths, arena);
    list_logs(&spool->spare, &paths, arena);
    const struct paths logs = {(const void *)pmcsdk_arena_text(arena, pmcsdk_buffer_string(&paths),
                                                               paths.failed ? 0 : paths.size),
                               paths.size / sizeof(const char *)};
    arena->failed |= paths.failed;
    pmcsdk_buffer_free(&paths);
    return logs;
}

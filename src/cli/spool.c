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

enum { SHOWN_REPORTS = 3 };

struct report {
    long pid;
    unsigned long long periods;
};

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

static FILE *open_output(const struct spool *spool, long pid, const char *extension)
{
    char path[PATH_MAX];
    struct stat file;

    (void)snprintf(path, sizeof path, "%s/%ld.%s", spool->path, pid, extension);
    return lstat(path, &file) == 0 && S_ISREG(file.st_mode) ? fopen(path, "re") : NULL;
}

static struct report weigh_report(const struct spool *spool, long pid)
{
    struct report report = {pid, 0};
    FILE *stacks = open_output(spool, pid, "folded");
    char *line = NULL;
    size_t size = 0;

    while (stacks != NULL && getline(&line, &size, stacks) > 0 && strrchr(line, ' ') != NULL)
        report.periods += strtoull(strrchr(line, ' '), NULL, 10);
    free(line);
    if (stacks != NULL)
        (void)fclose(stacks);
    return report;
}

static void print_report(const struct spool *spool, long pid)
{
    FILE *text = open_output(spool, pid, "txt");
    char block[4096];

    if (text == NULL)
        return;
    (void)fputc('\n', stderr);
    for (size_t bytes; (bytes = fread(block, 1, sizeof block, text)) > 0;)
        (void)fwrite(block, 1, bytes, stderr);
    (void)fclose(text);
}

static int busiest_first(const void *a, const void *b)
{
    return compare_u64(((const struct report *)b)->periods, ((const struct report *)a)->periods);
}

unsigned spool_print_reports(const struct spool *spool)
{
    struct report busiest[SHOWN_REPORTS + 1];
    unsigned count = 0, busy = 0, shown = 0;
    DIR *folder = opendir(spool->path);

    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        char *extension = NULL;
        const long pid = strtol(entry->d_name, &extension, 10);

        if (pid > 0 && strcmp(extension, ".txt") == 0) {
            const size_t last = min_u64(count++, SHOWN_REPORTS);

            busiest[last] = weigh_report(spool, pid);
            busy += busiest[last].periods != 0;
            qsort(busiest, last + 1, sizeof *busiest, busiest_first);
        }
    }
    if (folder != NULL)
        closedir(folder);

    /* A shell that only started the real work is not worth a screen. */
    for (; shown < min_u64(count, SHOWN_REPORTS) &&
           (shown == 0 || busiest[shown].periods * 20 > busiest[0].periods);
         shown++)
        print_report(spool, busiest[shown].pid);
    if (busy > shown)
        complain("%u less busy process%s not shown; -o report.%%p.txt writes a file for each",
                 busy - shown, busy - shown == 1 ? " is" : "es are");
    return count;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void spool_remove(const struct spool *spool)
{
    nftw(spool->outer, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

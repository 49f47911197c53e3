#include "src/cli/short_children.h"

#include "src/cli/merged.h"
#include "src/cli/tool.h"
#include "src/kern_iface/files.h"
#include "src/log/epoch_writer.h"
#include "src/settings/record_protocol.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* `names` may be NULL. */
static bool add_log(const struct spool *spool, const char *name, const struct epoch *epoch,
                    const struct epoch *names)
{
    struct epoch_writer writer = {0};
    struct buffer out = {.failed = epoch == NULL || epoch->arena.failed};
    struct draft draft;
    char path[PATH_MAX];

    if (!out.failed)
        pmcsdk_epoch_write(&writer, epoch, &out);
    if (!out.failed && names != NULL)
        pmcsdk_epoch_write_names(&writer, names, &out);
    pmcsdk_epoch_writer_close(&writer, &out);
    (void)snprintf(path, sizeof path, "%s/%s" RECORD_LOG_EXTENSION, spool_with_room(spool), name);
    pmcsdk_draft_begin(&draft, path);
    pmcsdk_draft_add(&draft, out.data, out.size);
    draft.result = out.failed ? -ENOMEM : draft.result;
    const int result = pmcsdk_draft_finish(&draft);

    pmcsdk_buffer_free(&out);
    if (result != 0)
        complain("the report lacks what short children have left, because '%s' cannot be written: "
                 "%s",
                 path, pmcsdk_output_errno_text(-result));
    return result == 0;
}

/* All brief children share one row of processes, which is named after the first. */
static void add_life(struct epoch *epoch, const struct brief_life *life, struct process *all)
{
    const struct event_type cpu = {"cpu", UNIT_NS, MEASURES_CPU_TIME, life->period_ns, false};
    struct thread_sums thread = {.has_ended = true, .count = 1, .cpu_ns = life->cpu_ns};

    if (all->count++ == 0) {
        all->program = pmcsdk_epoch_kept_text(epoch, life->name);
        all->pid = (uint32_t)life->pid;
        all->start_unix_ns = life->start_unix_ns;
        pmcsdk_epoch_process(epoch, &(struct process){.identity = all->identity,
                                                      .program = all->program,
                                                      .pid = all->pid,
                                                      .executable = NO_INDEX});
    }
    all->start_unix_ns = min_u64(all->start_unix_ns, life->start_unix_ns);
    all->end_unix_ns = max_u64(all->end_unix_ns, life->end_unix_ns);
    all->sums.cpu_ns += life->cpu_ns;
    pmcsdk_epoch_event(epoch, cpu);
    thread.name = pmcsdk_epoch_thread_name(epoch, life->name, life->name);
    thread.events[0].total = life->cpu_ns;
    pmcsdk_epoch_add_thread(epoch, &thread);
}

bool log_brief_lives(const struct spool *spool)
{
    struct process all = {.identity = MADE_UP, .executable = NO_INDEX, .samples_cpu_time = true};
    struct epoch *epoch = pmcsdk_epoch_new();
    struct brief_life life;
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/" RECORD_BRIEF_LIVES, spool->main.path);
    FILE *lives = fopen(path, "re");

    while (epoch != NULL && lives != NULL && fread(&life, sizeof life, 1, lives) == 1) {
        life.name[sizeof life.name - 1] = '\0';
        add_life(epoch, &life, &all);
    }
    if (lives != NULL)
        (void)fclose(lives);
    if (all.count != 0)
        pmcsdk_epoch_process(epoch, &all);
    const bool is_logged =
        (epoch != NULL && all.count == 0) || add_log(spool, "brief", epoch, NULL);

    pmcsdk_epoch_free(epoch);
    return is_logged;
}

/* Every log must belong to a process. This one borrows the identity of a child that has a log
 * already, and adds no time to it. */
static bool log_names_of(const struct spool *spool, const struct epoch *children)
{
    const struct process *child = ROW_AT(children->processes, struct process, 0);
    struct epoch *epoch = pmcsdk_epoch_new();

    if (epoch != NULL)
        pmcsdk_epoch_process(epoch, &(struct process){.identity = child->identity,
                                                      .program = child->program,
                                                      .pid = child->pid,
                                                      .count = 1,
                                                      .executable = NO_INDEX,
                                                      .start_unix_ns = child->end_unix_ns,
                                                      .end_unix_ns = child->end_unix_ns});
    const bool is_logged = add_log(spool, "names", epoch, children);

    pmcsdk_epoch_free(epoch);
    return is_logged;
}

/* A symbolic link in the spool is left out: it leads to a log among the outputs, which has its
 * names already. */
bool log_names_for_children(const struct spool *spool)
{
    struct merged merged = {.is_recording = true};
    struct arena arena = {0};
    const struct paths logs = spool_logs(spool, &arena);
    const char **child_logs = ARENA_NEW(&arena, const char *, logs.count);
    size_t count = 0;

    for (size_t i = 0; i < logs.count && !arena.failed; i++) {
        struct stat file;

        if (strtol(base_name(logs.paths[i]), NULL, 10) != 0 && lstat(logs.paths[i], &file) == 0 &&
            S_ISREG(file.st_mode))
            child_logs[count++] = logs.paths[i];
    }
    const bool is_logged = count == 0 || !merge_logs(&merged, (struct paths){child_logs, count}) ||
                           log_names_of(spool, merged.epoch);

    free_merged(&merged);
    pmcsdk_arena_clear(&arena);
    return is_logged;
}

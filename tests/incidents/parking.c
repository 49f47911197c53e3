#include "tests/incidents/parking.h"

#include <pmcsdk/render.h>

struct errand {
    const char *name;
    void (*body)(void *);
    void *argument;
    pid_t tid;
    bool has_begun;
};

static void *run_errand(void *argument)
{
    struct errand *shared = argument;
    const struct errand errand = {shared->name, shared->body, shared->argument, 0, false};

    name_thread(errand.name);
    shared->tid = gettid();
    set_flag(&shared->has_begun);
    errand.body(errand.argument);
    return NULL;
}

pthread_t park(const char *name, void (*body)(void *), void *argument)
{
    struct errand errand = {name, body, argument, 0, false};
    const pthread_t thread = launch(run_errand, &errand);

    await_flag(&errand.has_begun);
    await_blocked(errand.tid);
    return thread;
}

/* Its line in /proc, if that says that it sleeps. */
static bool read_if_asleep(pid_t tid, char *text, size_t bytes)
{
    (void)snprintf(text, bytes, "/proc/self/task/%d/status", tid);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    const ssize_t got = read(fd, text, bytes - 1);

    REQUIRE(got > 0 && close(fd) == 0);
    text[got] = '\0';
    return strstr(text, "State:\tS") != NULL;
}

void await_blocked(pid_t tid)
{
    for (char before[4096], after[4096];;) {
        const bool was_asleep = read_if_asleep(tid, before, sizeof before);

        usleep(2000);
        if (was_asleep && read_if_asleep(tid, after, sizeof after) &&
            strcmp(strstr(before, "\nvoluntary_ctxt"), strstr(after, "\nvoluntary_ctxt")) == 0)
            return;
    }
}

DISTINCT void stay(void)
{
    syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    fail_requirement("a blocked thread gets no signal", __FILE__, __LINE__);
}

static int append(void *fd, const void *data, size_t size)
{
    return write(*(int *)fd, data, size) == (ssize_t)size ? 0 : -EIO;
}

void render_to(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

    REQUIRE(pmcsdk_render(strchr(path, '.') + 1, append, &fd) == 0 && close(fd) == 0);
}

void dump_and_leave(void)
{
    render_to("now.threads");
    REQUIRE(pmcsdk_dump("now.json,now.txt,now.pmclog") == 0);
    _exit(0);
}

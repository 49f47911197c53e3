/* Hosts that keep a log, and what may befall it. */
#include "tests/hosts/host.h"

#include <pmcsdk/render.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char log_path[] = "out.pmclog";

DISTINCT static void early(void)
{
    PMC_SCOPE("early");
    work(150);
}

DISTINCT static void late(void)
{
    PMC_SCOPE("late");
    work(150);
}

static off_t log_bytes(void)
{
    struct stat file;
    return stat(log_path, &file) == 0 ? file.st_size : 0;
}

/* Waits until the log has grown three times, so that earlier work is in it with its names. */
static void await_rounds(void)
{
    for (int round = 0; round < 3; round++)
        for (const off_t before = log_bytes(); log_bytes() == before;)
            usleep(5000);
}

static void *serve(void *name)
{
    name_thread(name);
    FOR_CPU_MS(120) {
        PMC_SCOPE("request");
        work(0.3);
        {
            PMC_SCOPE("parse");
            work(0.1);
        }
    }
    name_thread("done");
    work(20);
    return NULL;
}

static void *be_brief(void *unused)
{
    work(0.2);
    return unused;
}

SCENARIO(many_things)
{
    start_profiler();
    const pthread_t first = launch(serve, "first"), second = launch(serve, "second");
    for (int i = 0; i < 100; i++)
        pthread_join(launch(be_brief, NULL), NULL);
    early();
    REQUIRE(pmcsdk_mark("half way") == 0);
    REQUIRE(pmcsdk_dump(NULL) == 0);
    pthread_join(first, NULL);
    late();
    pthread_join(second, NULL);
    if (getenv("STOP") != NULL)
        REQUIRE(pmcsdk_stop() == 0);
}

SCENARIO(is_killed)
{
    start_profiler();
    early();
    await_rounds();
    (void)raise(SIGKILL);
}

SCENARIO(resets)
{
    start_profiler();
    early();
    await_rounds();
    REQUIRE(pmcsdk_reset() == 0);
    late();
}

/* The limit stands for a disk that is full for a while. */
SCENARIO(fills_the_disk)
{
    struct rlimit limit, full;

    start_profiler();
    early();
    REQUIRE(pmcsdk_dump(NULL) == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0);
    full = (struct rlimit){(rlim_t)log_bytes() + 101, limit.rlim_max};
    REQUIRE(setrlimit(RLIMIT_FSIZE, &full) == 0);
    late();
    REQUIRE(pmcsdk_dump(NULL) == -EFBIG && strstr(pmcsdk_last_error(), log_path) != NULL);
    late();
    REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

SCENARIO(has_its_log_emptied)
{
    start_profiler();
    early();
    REQUIRE(pmcsdk_dump(NULL) == 0 && truncate(log_path, 0) == 0);
    await_rounds();
    late();
}

/* A reader of its output must see the end, though the log's thread lives on. */
SCENARIO(closes_every_descriptor)
{
    int ends[2];
    char byte;

    REQUIRE(pipe(ends) == 0);
    start_profiler();
    early();
    close(ends[1]);
    REQUIRE(read(ends[0], &byte, 1) == 0);
    closefrom(3);
    const int own = open("own", O_WRONLY | O_CREAT, 0600);
    for (int fd = own + 1; fd < 20; fd++)
        REQUIRE(dup(own) == fd);
    late();
    REQUIRE(pmcsdk_stop() == 0 && lseek(own, 0, SEEK_END) == 0);
}

/* Keeping capabilities makes the change of uid replace our threads. */
SCENARIO(drops_its_uid)
{
    start_profiler();
    early();
    REQUIRE(prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(65534) == 0);
    REQUIRE(open(log_path, O_WRONLY) < 0);
    late();
}

SCENARIO(needs_a_lone_thread)
{
    start_profiler();
    early();
    REQUIRE(unshare(CLONE_THREAD) == 0);
    late();
    REQUIRE(pmcsdk_stop() == 0 && count_entries("/proc/self/task") == 1);
}

static void *outlive_main(void *unused)
{
    late();
    (void)fputs("buffered", stdout);
    return unused;
}

SCENARIO(ends_main_first)
{
    start_profiler();
    early();
    launch(outlive_main, NULL);
    pthread_exit(NULL);
}

SCENARIO(forks_workers)
{
    start_profiler();
    early();
    for (int i = 0; i < 3; i++) {
        const pid_t child = fork();

        if (child == 0 && i > 0)
            late();
        if (child == 0)
            exit(0);
        await_success(child);
    }
}

SCENARIO(makes_many_marks)
{
    char text[2000];

    REQUIRE(pmcsdk_mark("too early") == 0);
    start_profiler();
    REQUIRE(pmcsdk_mark(NULL) == -EINVAL);
    for (int i = 0; i < 100000; i++) {
        (void)snprintf(text, sizeof text, "mark %d", i);
        REQUIRE(pmcsdk_mark(text) == 0);
    }
    for (size_t i = 0; i < sizeof text - 2; i += 2)
        memcpy(text + i, "é", 3);
    REQUIRE(pmcsdk_mark(text) == 0);
}

SCENARIO(has_hostile_names)
{
    static const char name[] = "\"</script>;\n\033[2J\xff";
    struct pmcsdk_scope scope;

    name_thread("\"<;\n\033[2J\xff");
    start_profiler();
    pmcsdk_scope_enter(&scope, name, NULL);
    REQUIRE(pmcsdk_mark(name) == 0);
    work(50);
    pmcsdk_scope_leave(&scope);
}

static void ignore_signal(int signo)
{
    (void)signo;
}

/* As when a collector of logs has stalled. Taking the dump signal earns a warning. */
SCENARIO(has_a_full_stderr)
{
    int ends[2];

    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], log_path, sizeof log_path) > 0 || write(ends[1], "", 1) > 0)
        continue;
    REQUIRE(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    REQUIRE(signal(SIGUSR2, ignore_signal) != SIG_ERR);
    start_profiler();
    early();
    late();
    REQUIRE(pmcsdk_stop() == 0);
}

/* More than a FIFO holds. */
SCENARIO(floods_its_reader)
{
    static char text[1000];

    start_profiler();
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 500; i++)
        REQUIRE(pmcsdk_mark(text) == 0);
    REQUIRE(pmcsdk_stop() == -ETIMEDOUT);
    REQUIRE(strstr(pmcsdk_last_error(), "stopped reading") != NULL);
}

/* Marks make it grow fast. It goes on until the file has been replaced three times. */
SCENARIO(outgrows_its_limit)
{
    char text[512] = "";
    off_t largest = 0, before = 0;
    long calls = 0;

    memset(text, 'x', sizeof text - 1);
    start_profiler();
    early();
    REQUIRE(pmcsdk_dump(NULL) == 0 && chmod(log_path, 0640) == 0);
    REQUIRE(getenv("MOVE") == NULL ||
            (link(log_path, "moved.pmclog") == 0 && unlink(log_path) == 0));
    const int fd = open(getenv("MOVE") != NULL ? "moved.pmclog" : log_path, O_RDONLY);
    for (int shrinks = 0; shrinks < 3;) {
        struct stat file;

        for (int i = 0; i < 40; i++, calls++) {
            PMC_SCOPE("request");
            REQUIRE(pmcsdk_mark(text) == 0);
        }
        REQUIRE(pmcsdk_dump(NULL) == 0);
        REQUIRE((getenv("MOVE") != NULL ? fstat(fd, &file) : stat(log_path, &file)) == 0);
        shrinks += file.st_size < before;
        before = file.st_size;
        largest = before > largest ? before : largest;
    }
    late();
    REQUIRE(pmcsdk_mark("the last") == 0);
    fact("calls", (double)calls);
    fact("largest_kib", (double)largest / 1024);
}

SCENARIO(has_its_log_emptied_at_the_end)
{
    start_profiler();
    early();
    late();
    REQUIRE(pmcsdk_dump(NULL) == 0 && truncate(log_path, 0) == 0 && pmcsdk_stop() == 0);
}

static struct pmcsdk_window *inherited;

static void close_inherited_window(void)
{
    pmcsdk_window_close(inherited);
}

SCENARIO(closes_a_window_in_a_fork_handler)
{
    REQUIRE(pthread_atfork(NULL, NULL, close_inherited_window) == 0);
    start_profiler();
    REQUIRE(pmcsdk_window_open(&inherited) == 0);
    early();
    fork_once();
    late();
}

SCENARIO(stops_and_starts_again)
{
    start_profiler();
    early();
    REQUIRE(pmcsdk_stop() == 0);
    start_profiler();
    late();
}

SCENARIO(cannot_start)
{
    REQUIRE(pmcsdk_start(NULL) < 0);
    puts(pmcsdk_last_error());
}

/* The parent has lost its folder too, and may say so first. */
static void await_warning_of_own_log(void)
{
    const int errors = open("/proc/self/fd/2", O_RDONLY);
    char name[32], said[2048] = "";

    (void)snprintf(name, sizeof name, ".%d.pmclog", (int)getpid());
    while (strstr(said, name) == NULL) {
        usleep(5000);
        REQUIRE(pread(errors, said, sizeof said - 1, 0) >= 0);
    }
}

/* The worker ends only once it has complained, and without our handler for exit(). */
SCENARIO(forks_a_worker_without_a_folder)
{
    REQUIRE(mkdir("logs", 0700) == 0);
    start_profiler();
    REQUIRE(rename("logs", "moved") == 0);
    const pid_t child = fork();
    if (child == 0) {
        await_warning_of_own_log();
        _exit(0);
    }
    await_success(child);
    fact("worker", child);
}

#include "src/runtime/loading.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/own_thread.h"
#include "src/modules/module.h"
#include "src/runtime/api.h"
#include "src/runtime/life_cycle.h"
#include "src/settings/record_protocol.h"
#include "src/sinks/log_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COPY_NOTE_TYPE = 1 };

/* Marks every object that holds the library. */
static const struct {
    ElfW(Nhdr) header;
    char owner[8];
} copy_note __attribute__((used, section(".note.pmcsdk"), aligned(4))) = {
    {sizeof "pmcsdk", 0, COPY_NOTE_TYPE}, "pmcsdk"};

bool pmcsdk_is_loaded;
static bool is_spare_copy;

bool pmcsdk_wrappers_stand_by(void)
{
    return is_spare_copy || pmcsdk_own_thread_is_caller();
}

/* The first object is the executable. Its copy is the one that the program's scopes report to. */
static int check_executable(struct dl_phdr_info *executable, size_t size, void *unused)
{
    size_t bytes = 0;
    const void *end_of_note = pmcsdk_find_note(executable, "pmcsdk", COPY_NOTE_TYPE, &bytes);

    (void)size, (void)unused;
    is_spare_copy =
        end_of_note != NULL && (uintptr_t)end_of_note != (uintptr_t)&copy_note + sizeof copy_note;
    return 1;
}

/* Forked children inherit the mapping, by which the tool finds those that outlive the command. */
static void mark_as_loaded(const char *folder)
{
    static char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/" RECORD_LOADED_MARK, folder);
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    futimens(fd, NULL);
    (void)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    close(fd);
}

static void start_recording(const char *pid, const char *directory, const char *folder)
{
    const struct recording recording = {(pid_t)strtol(pid, NULL, 10), directory, folder,
                                        secure_getenv(RECORD_MAILBOX_VARIABLE)};
    struct error error;

    mark_as_loaded(folder);
    const int result = pmcsdk_life_start(NULL, &recording, &pmcsdk_public_calls, &error);

    if (result != 0) {
        pmcsdk_stderr_remember();
        pmcsdk_say(error.text);
    }
    if (result == -ENOTSUP)
        pmcsdk_log_tell_the_tool(folder, RECORD_HEAP_UNSEEN);
}

/* No wrapper could reach libc, so this stands for the error that the link should have had. */
static void refuse_static_link(void)
{
    static const char text[] =
        "pmcsdk: link a static program with 'pkg-config --static --libs pmcsdk'\n";

    SYS(write, STDERR_FILENO, text, sizeof text - 1);
    SYS(exit_group, 127);
}

__attribute__((constructor(101))) static void on_load(void)
{
    const int host_errno = errno;
    const char *pid = secure_getenv(RECORD_PID_VARIABLE);
    const char *directory = secure_getenv(RECORD_DIRECTORY_VARIABLE);
    const char *folder = secure_getenv(RECORD_SPOOL_VARIABLE);

    pmcsdk_libc_resolve();
    if (NEXT(pthread_create) == NULL)
        refuse_static_link();
    pmcsdk_is_loaded = true;
    if (pid != NULL && directory != NULL && folder != NULL) {
        dl_iterate_phdr(check_executable, NULL);
        if (!is_spare_copy)
            start_recording(pid, directory, folder);
    }
    errno = host_errno;
}

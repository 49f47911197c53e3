/* The helper program, which the library carries and runs to read one file's DWARF. */
#include "src/symbols/helper/dwarf_lines.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct stat question;

    /* Its parent has done both, unless the kernel is too old, or undid it for a setuid host. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#ifdef __GLIBC__
    closefrom(HELPER_END_OF_FDS);
#else
    for (long fd = HELPER_END_OF_FDS,
              end = syscall(SYS_close_range, fd, ~0U, 0) == 0 ? 0 : sysconf(_SC_OPEN_MAX);
         fd < end; fd++)
        close((int)fd);
#endif

    prctl(PR_SET_NAME, "pmcsdk-lines");
    if (fstat(HELPER_QUESTION_FD, &question) != 0)
        return HELPER_LOST_ITS_HOST;
    const size_t bytes = (size_t)question.st_size;
    const uint64_t *addresses = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, HELPER_QUESTION_FD, 0);
    if (addresses == MAP_FAILED)
        return HELPER_OUT_OF_MEMORY;
    pmcsdk_answer_from_dwarf(HELPER_ELF_FD, addresses, bytes / sizeof *addresses,
                             HELPER_ANSWERS_FD);
}

/* A guest's first process. It runs each of its arguments from /suite, and says how they fared. */
#include <stdbool.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static bool succeeds(char *program)
{
    const pid_t child = fork();
    int status = -1;

    if (child == 0) {
        execv(program, (char *[]){program, NULL});
        perror(program);
        _exit(127);
    }
    /* Orphans come to us too. */
    for (pid_t ended = 0; child > 0 && ended != child && ended >= 0;)
        ended = wait(&status);
    return status == 0;
}

int main(int count, char **arguments)
{
    const bool is_ready = getpid() == 1 && mount("proc", "/proc", "proc", 0, NULL) == 0 &&
                          mount("sys", "/sys", "sysfs", 0, NULL) == 0 &&
                          mount("dev", "/dev", "devtmpfs", 0, NULL) == 0 &&
                          mount("tmp", "/tmp", "tmpfs", 0, NULL) == 0 && chdir("/suite") == 0;
    bool passed = is_ready && count > 1;

    for (int i = 1; is_ready && i < count; i++)
        passed &= succeeds(arguments[i]);
    dprintf(STDOUT_FILENO, "The guest's tests %s.\n", passed ? "passed" : "failed");
    tcdrain(STDOUT_FILENO);
    return is_ready ? reboot(RB_POWER_OFF) : 1;
}

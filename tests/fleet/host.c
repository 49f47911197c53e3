/* A host that takes its settings from the environment: host SCENARIO [COMMAND...] */
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long work_until_there_is(const char *file)
{
    long calls = 0;

    for (; calls < 60000 && (calls == 0 || access(file, F_OK) != 0); calls++) {
        PMC_SCOPE("work");
        PMC_LABEL("trace_id", "4bf9\"2f35");

        usleep(1000);
    }
    return calls;
}

static int status_of(pid_t child)
{
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int count, char **arguments)
{
    const char *scenario = count > 1 ? arguments[1] : "";

    if (pmcsdk_start(NULL) != 0) {
        (void)fprintf(stderr, "%s\n", pmcsdk_last_error());
        return 3;
    }
    if (strcmp(scenario, "ends_main") == 0)
        pthread_exit(NULL);
    if (strcmp(scenario, "works") == 0)
        printf("calls %ld\n", work_until_there_is("done"));
    if (strcmp(scenario, "runs") == 0 || strcmp(scenario, "forks") == 0) {
        const pid_t child = fork();

        if (child == 0 && count > 2)
            _exit(execv(arguments[2], arguments + 2));
        printf("calls %ld\n", work_until_there_is("done"));
        return child != 0 ? status_of(child) : 0;
    }
    return 0;
}

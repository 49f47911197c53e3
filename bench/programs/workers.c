/* workers COUNT ROUNDS: a pre-forking server that asks its own endpoint for its metrics and for a
 * profile in turn, and prints the seconds that each took. */
#include <arpa/inet.h>
#include <pmcsdk/pmcsdk.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { SCOPES = 20 };

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void serve(void)
{
    static uint32_t caches[SCOPES];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (unsigned turn = 0;; turn++) {
        struct pmcsdk_scope scope;
        char name[16];

        (void)snprintf(name, sizeof name, "route%u", turn % SCOPES);
        pmcsdk_scope_enter(&scope, name, &caches[turn % SCOPES]);
        for (const double end = now_s() + 100e-6; now_s() < end;)
            continue;
        pmcsdk_scope_leave(&scope);
        usleep(20000);
    }
}

/* A port of loopback that was free a moment ago. */
static struct sockaddr_in free_address(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        exit(1);
    close(fd);
    return address;
}

static double time_request(struct sockaddr_in address, const char *path, const char *expected)
{
    static char answer[1 << 20];
    const double start = now_s();
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    size_t bytes = 0;

    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        exit(1);
    dprintf(fd, "GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n", path);
    for (ssize_t more; (more = read(fd, answer + bytes, sizeof answer - 1 - bytes)) > 0;)
        bytes += (size_t)more;
    close(fd);
    answer[bytes] = '\0';
    if (strstr(answer, expected) == NULL)
        exit(1);
    return now_s() - start;
}

int main(int count, char **arguments)
{
    const struct sockaddr_in address = free_address();
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;
    char port[8];

    (void)snprintf(port, sizeof port, "%d", ntohs(address.sin_port));
    options.listen = port;
    if (count != 3 || pmcsdk_start(&options) != 0)
        return 1;
    for (long i = strtol(arguments[1], NULL, 10); i > 0; i--)
        if (fork() == 0)
            serve();
    sleep(3);
    for (long i = strtol(arguments[2], NULL, 10); i > 0; i--) {
        printf("%f\n", time_request(address, "/metrics", "route19"));
        printf("%f\n", time_request(address, "/?format=folded", "serve"));
        usleep(100000);
    }
    return 0;
}

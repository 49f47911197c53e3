/* A program that knows nothing of pmcsdk: plain [HOW] works in hidden() and visible() alike, then
 * ends as HOW says. The tests build it in many ways. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

void visible(void);

static inline __attribute__((always_inline)) void churn(long step)
{
    for (const clock_t until = clock() + CLOCKS_PER_SEC / 8; clock() < until;)
        for (volatile long i = 0; i < 20000 * step;)
            i = i + step;
}

APART void visible(void)
{
    churn(1);
}

APART static void hidden(void)
{
    churn(2);
}

/* Nearly all of this is spent in the PLT and in the few instructions behind it. */
APART static void through_the_plt(void)
{

    for (const clock_t until = clock() + CLOCKS_PER_SEC / 4; clock() < until;)
        for (int i = 0; i < 100000; i++)
            pthread_testcancel();
}

static void *on_a_thread(void *unused)
{
    free(malloc(100));
    hidden();
    return unused;
}

static int call(void *library, const char *name, const void *argument)
{
    union {
        void *address;
        int (*function)(const void *);
    } symbol = {dlsym(library, name)};

    return symbol.address != NULL ? symbol.function(argument) : 1;
}

int main(int count, char **arguments)
{
    const char *how = count > 1 ? arguments[1] : "";
    void *library = strcmp(how, "dlopen") == 0 ? dlopen(arguments[2], RTLD_NOW) : NULL;
    pthread_t thread;

    if (library != NULL && (call(library, "pmcsdk_start", NULL) != 0 || dlclose(library) != 0))
        return 1;
    visible();
    if (pthread_create(&thread, NULL, on_a_thread, NULL) != 0)
        return 1;
    pthread_join(thread, NULL);
    if (library != NULL) { /* that thread was too short to be found */
        usleep(400000);
        hidden();
    }
    puts("done");
    (void)fflush(stdout);

    if (strcmp(how, "plt") == 0)
        through_the_plt();
    if (strcmp(how, "replace") == 0)
        return rename(arguments[2], arguments[3]);
    if (strcmp(how, "wait") == 0)
        sleep(100);
    if (strcmp(how, "_exit") == 0)
        _exit(7);
    return strcmp(how, "kill") == 0 ? raise(SIGKILL) : 0;
}

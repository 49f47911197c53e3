/* The calls of <pmcsdk/pmcsdk.h>. */
#include "src/runtime/dump.h"
#include "src/runtime/life_cycle.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* On the heap, because a library that is opened by dlopen() gets only a little static TLS. */
static pthread_once_t error_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t error_key;
static bool has_error_key;
static THREAD_LOCAL const char *last_error;

static void free_error(void *error)
{
    last_error = NULL;
    free(error);
}

static void create_error_key(void)
{
    has_error_key = pthread_key_create(&error_key, free_error) == 0;
}

static void keep_error(const struct error *error)
{
    pthread_once(&error_key_once, create_error_key);
    struct error *kept = has_error_key ? pthread_getspecific(error_key) : NULL;

    if (has_error_key && kept == NULL) {
        kept = malloc(sizeof *kept);
        if (pthread_setspecific(error_key, kept) != 0) {
            free(kept);
            kept = NULL;
        }
    }
    if (kept != NULL)
        *kept = *error;
    last_error = kept != NULL ? kept->text : "out of memory, even to describe the failure";
}

struct call {
    struct error error;
    int host_errno;
    int cancel_state;
};

/* A thread that was cancelled in the middle would leave a lock held. */
static void begin_call(struct call *call)
{
    call->host_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    pmcsdk_life_catch_up();
}

static int end_call(const struct call *call, int result)
{
    if (result != 0)
        keep_error(&call->error);
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->host_errno;
    return result;
}

int pmcsdk_start(const struct pmcsdk_options *options)
{
    struct call call;

    begin_call(&call);
    return end_call(&call, pmcsdk_life_start(options, NULL, &call.error));
}

int pmcsdk_stop(void)
{
    struct call call;

    begin_call(&call);
    return end_call(&call, pmcsdk_life_stop(&call.error));
}

int pmcsdk_dump(const char *path)
{
    struct call call;

    begin_call(&call);
    return end_call(&call, pmcsdk_dumps_write(path, DUMP_ASKED, &call.error));
}

int pmcsdk_reset(void)
{
    struct call call;

    begin_call(&call);
    return end_call(&call, pmcsdk_life_reset(&call.error));
}

const char *pmcsdk_last_error(void)
{
    return last_error != NULL ? last_error : "";
}

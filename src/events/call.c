#include "src/events/call.h"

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

void pmcsdk_call_begin(struct call *call)
{
    call->host_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
}

int pmcsdk_call_end(const struct call *call, int result)
{
    if (result != 0)
        keep_error(&call->error);
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->host_errno;
    return result;
}

const char *pmcsdk_call_last_error(void)
{
    return last_error != NULL ? last_error : "";
}

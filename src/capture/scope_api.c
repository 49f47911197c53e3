/* The exported functions of <pmcsdk/scope.h>. */
#include "src/capture/scope_api.h"

#include "src/capture/registry.h"
#include "src/capture/scope_calls.h"

#include <errno.h>

struct thread_state *pmcsdk_thread_attach_caller(void)
{
    const int host_errno = errno;
    struct thread_state *self = pmcsdk_threads_attach(NULL);

    errno = host_errno;
    return self;
}

/* Without a cache this happens on every call, and hiding it would double the reads. */
static uint32_t look_up(struct thread_state *self, const char *name, uint32_t *name_cache)
{
    struct own_work work;

    if (name_cache == NULL)
        return pmcsdk_scope_name_id(name);
    pmcsdk_own_work_begin(&self->counters, &work);
    const uint32_t id = pmcsdk_scope_name_id(name);
    STORE(*name_cache, id, RELEASE);
    pmcsdk_own_work_end(&self->counters, &work);
    return id;
}

void pmcsdk_inline_enter_slowly(struct pmcsdk_scope *scope, const char *name, uint32_t *name_cache,
                                const void *frame, const void *return_address)
{
    struct thread_state *self = thread_if_running();

    scope->state = 0;
    if (self == NULL)
        return;

    uint32_t id = name_cache != NULL ? LOAD(*name_cache, ACQUIRE) : 0;
    if (id == 0 || id >= MAX_SCOPE_NAMES)
        id = look_up(self, name != NULL ? name : "[unnamed]", name_cache);
    pmcsdk_scope_tree_enter(&self->scopes, scope, id,
                            &(struct pmcsdk_inline_place){scope, frame, return_address});
}

void pmcsdk_scope_enter(struct pmcsdk_scope *scope, const char *name, uint32_t *name_cache)
{
    if (scope != NULL)
        pmcsdk_inline_enter_slowly(scope, name, name_cache, NULL, NULL);
}

void pmcsdk_scope_leave(struct pmcsdk_scope *scope)
{
    if (scope != NULL && this_thread() != NULL)
        pmcsdk_scope_tree_leave(&this_thread()->scopes, scope);
}

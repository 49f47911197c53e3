#include "samples/bookshop/session.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct session {
    struct session *next;
    char tenant[32], last_page[216];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct session *known, *anonymous;

static struct session *open_session(struct session **list, const char *tenant)
{
    struct session *session = calloc(1, sizeof *session);

    if (session != NULL) {
        (void)snprintf(session->tenant, sizeof session->tenant, "%s", tenant);
        session->next = *list;
        *list = session;
    }
    return session;
}

/* This is the leak: anyone may walk up to a kiosk, so each of its requests gets a new session, and
 * nothing ever closes one. They stay on a list, so no leak checker would object. */
static struct session *session_of(const char *tenant)
{
    if (strcmp(tenant, "kiosk") == 0)
        return open_session(&anonymous, tenant);
    for (struct session *session = known; session != NULL; session = session->next)
        if (strncmp(session->tenant, tenant, sizeof session->tenant - 1) == 0)
            return session;
    return open_session(&known, tenant);
}

void session_visit(const char *tenant, const char *url)
{
    pthread_mutex_lock(&lock);
    struct session *session = session_of(tenant);

    if (session != NULL)
        (void)snprintf(session->last_page, sizeof session->last_page, "%s", url);
    pthread_mutex_unlock(&lock);
}

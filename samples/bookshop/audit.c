#include "samples/bookshop/audit.h"

#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#ifndef ARCHIVE_DELAY_MS /* the benchmarks set it to 0, or the server could never be kept busy */
#define ARCHIVE_DELAY_MS 50
#endif

enum { BATCH_LINES = 150 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over all that follows */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static FILE *archive;
static unsigned unsent_lines;
static bool is_closing;

static pthread_t sender;

void audit_record(const char *tenant, const char *url)
{
    PMC_SCOPE("audit");

    pthread_mutex_lock(&lock); /* nearly always free; see send_batches() */
    (void)fprintf(archive, "%s %s\n", tenant, url);
    if (++unsent_lines == BATCH_LINES)
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

/* There is no archive: a sleep stands for the time that a distant one takes to answer. */
static void send_to_archive(void)
{
    const struct timespec delay = {ARCHIVE_DELAY_MS / 1000, ARCHIVE_DELAY_MS % 1000 * 1000000L};

    (void)fflush(archive);
    nanosleep(&delay, NULL);
}

/* This is the cause of the slow requests: it keeps the lock until the archive has answered. Those
 * that come meanwhile wait, which takes no CPU time, and so no CPU profile shows it. */
static void *send_batches(void *unused)
{
    pthread_setname_np(pthread_self(), "audit");
    pthread_mutex_lock(&lock);
    while (!is_closing) {
        if (unsent_lines < BATCH_LINES) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        send_to_archive();
        unsent_lines = 0;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

bool audit_open(void)
{
    archive = fopen("/dev/null", "we");
    return archive != NULL && pthread_create(&sender, NULL, send_batches, NULL) == 0;
}

void audit_close(void)
{
    pthread_mutex_lock(&lock);
    is_closing = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(sender, NULL);
    (void)fclose(archive);
}

#include "src/runtime/listening.h"

#include "src/base/warnings.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/own_thread.h"
#include "src/runtime/lineage.h"
#include "src/settings/endpoint.h"
#include "src/settings/record_protocol.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEXT_OF(name) #name
#define NAME_OF(macro) TEXT_OF(macro)

enum { MOST_SLEEP_MS = 50 };

__attribute__((weak))
endpoint_server ENDPOINT_SERVE; /* NOLINT(readability-redundant-declaration) */

enum order { ORDER_WAIT, ORDER_SERVE, ORDER_LEAVE };

static THREAD_LOCAL bool is_listener;

static struct {
    endpoint_server *serve;
    const struct endpoint *calls;
    union address address;   /* not set while stopped */
    union address inherited; /* that of the process which this was forked from */
    struct own_thread thread;
    bool has_thread;
    bool owes_port; /* the kernel chose it, and no thread has lived long enough to say which */
    uint32_t order;
    int shared_socket; /* if the table is the host's, or 0 */

    /* From the new thread to its creator. */
    uint32_t has_settled;
    int result;
    struct error error;
} listening;

/* ---- The library ---- */

/* Loaded apart from the host's own, which may have another HTTP or TLS library of the same names.
 */
static endpoint_server *load_from(const char *path, struct error *why)
{
    void *library = pmcsdk_open_library(path);
    any_function *serve =
        library != NULL ? pmcsdk_find_function(library, NAME_OF(ENDPOINT_SERVE)) : NULL;
    const char *cause = serve == NULL ? dlerror() : NULL;

    pmcsdk_fail(why, ELIBACC, "%s", cause != NULL ? cause : path);
    return (endpoint_server *)serve;
}

static int find_server(struct error *error)
{
    const char *const paths[] = {secure_getenv(RECORD_ENDPOINT_VARIABLE),
                                 "$ORIGIN/" ENDPOINT_LIBRARY ".1", ENDPOINT_LIBRARY ".1"};
    struct error why;

    if (ENDPOINT_SERVE != NULL)
        listening.serve = ENDPOINT_SERVE;
    for (size_t i = 0; i < COUNT_OF(paths) && listening.serve == NULL; i++)
        listening.serve = paths[i] != NULL ? load_from(paths[i], &why) : NULL;
    if (listening.serve != NULL)
        return 0;
    return pmcsdk_fail(error, ELIBACC,
                       "PMCSDK_LISTEN needs the HTTP library (%.300s); link with 'pkg-config "
                       "--libs pmcsdk-http', or install it beside libpmcsdk.so",
                       why.text);
}

/* ---- The thread ---- */

bool pmcsdk_listening_must_leave(void)
{
    return LOAD(listening.order, RELAXED) == ORDER_LEAVE;
}

static void give_order(enum order order)
{
    STORE(listening.order, order, RELEASE);
    sys_wake(&listening.order, 1);
}

static bool shares_descriptors(void)
{
    return pmcsdk_under_thread_sanitizer(); /* which knows one table only */
}

/* Returns the socket, above the standard descriptors. libmicrohttpd aborts the process if one of
 * its descriptors goes away, so it must not run in the host's table. */
static int open_port(struct error *error)
{
    const long parted = shares_descriptors() ? 0 : SYS(close_range, 3, ~0U, CLOSE_RANGE_UNSHARE);
    const int fd = parted == 0 ? pmcsdk_address_listen(&listening.address, error) : 0;

    if (parted != 0)
        return pmcsdk_fail(error, (int)-parted,
                           "cannot listen without descriptors of our own: close_range: %s; allow "
                           "that call, or unset PMCSDK_LISTEN",
                           pmcsdk_errno_text((int)-parted));
    if (fd < 0)
        return fd;
    const int moved = (int)sys_move_above_stdio(fd);
    return moved >= 0 ? moved : pmcsdk_fail(error, EMFILE, "cannot listen; raise 'ulimit -n'");
}

/* A pipe that the host closes must end. And no client may get one of these numbers, or it would be
 * sent whatever a library writes to stderr. */
static void replace_standard_descriptors(void)
{
    SYS(close_range, 0, STDERR_FILENO, 0);
    for (int i = 0; i <= STDERR_FILENO; i++)
        SYS(eventfd2, 0, O_NONBLOCK | O_CLOEXEC);
}

static void say_port(void)
{
    char text[sizeof(struct address_name) + 32];

    (void)snprintf(text, sizeof text, "listening on http://%s/",
                   pmcsdk_address_name(&listening.address).text);
    pmcsdk_say(text);
    listening.owes_port = false;
}

static void keep_listening(void *unused)
{
    struct endpoint endpoint = *listening.calls;

    (void)unused;
    endpoint.socket = open_port(&listening.error);
    endpoint.is_loopback = pmcsdk_address_is_loopback(&listening.address);
    endpoint.must_leave = pmcsdk_listening_must_leave;
    endpoint.most_sleep_ms = MOST_SLEEP_MS;
    is_listener = true;
    listening.result = endpoint.socket < 0 ? endpoint.socket : 0;
    listening.shared_socket = shares_descriptors() && endpoint.socket > 0 ? endpoint.socket : 0;
    STORE(listening.has_settled, 1, RELEASE);
    sys_wake(&listening.has_settled, 1);
    if (endpoint.socket < 0)
        return;
    while (LOAD(listening.order, ACQUIRE) == ORDER_WAIT)
        sys_wait(&listening.order, ORDER_WAIT, NS_PER_S);
    if (listening.owes_port && !pmcsdk_listening_must_leave())
        say_port();
    if (!shares_descriptors())
        replace_standard_descriptors();

    const int result = listening.serve(&endpoint);
    STORE(listening.shared_socket, 0, RELAXED);
    if (result != 0)
        pmcsdk_warn(WARN_LISTEN, "cannot serve HTTP on %s: %s",
                    pmcsdk_address_name(&listening.address).text, pmcsdk_errno_text(-result));
}

static int start_thread(struct error *error)
{
    listening.thread =
        (struct own_thread){.name = "pmcsdk-http", .body = keep_listening, .makes_reports = true};
    listening.order = ORDER_WAIT;
    listening.has_settled = 0;

    const int result = pmcsdk_own_thread_start(&listening.thread);
    if (result != 0)
        return pmcsdk_fail(error, -result, "cannot start the thread that serves HTTP: %s",
                           pmcsdk_errno_text(-result));
    while (LOAD(listening.has_settled, ACQUIRE) == 0)
        sys_wait(&listening.has_settled, 0, NS_PER_S);
    listening.has_thread = true;
    if (listening.result != 0) {
        pmcsdk_listening_pause();
        *error = listening.error;
    }
    return listening.result;
}

/* ---- The life cycle ---- */

/* A program that the host executes inherits PMCSDK_LISTEN. */
static bool is_an_ancestors(const union address *address)
{
    const char *command = secure_getenv(RECORD_PID_VARIABLE);
    const uint16_t port = address_port(address);

    if (command != NULL && secure_getenv(RECORD_ENDPOINT_VARIABLE) != NULL)
        return strtol(command, NULL, 10) != sys_getpid();
    return port != 0 && pmcsdk_lineage_claim_hash(CLAIM_PORT, hash_bytes(&port, sizeof port));
}

int pmcsdk_listening_open(const union address *address, const struct endpoint *calls,
                          struct error *error)
{
    if (!address_is_set(address) || is_an_ancestors(address))
        return 0;
    listening.address = *address;
    listening.calls = calls;
    listening.owes_port = address_port(address) == 0;

    int result = find_server(error);
    if (result == 0)
        result = start_thread(error);
    if (result != 0)
        pmcsdk_listening_stop();
    return result;
}

bool pmcsdk_listening_take_over(void)
{
    const uint16_t port = address_port(&listening.inherited);
    struct error ignored;

    listening.address = listening.inherited;
    if (!address_is_set(&listening.address) || start_thread(&ignored) != 0) {
        listening.address.any.sa_family = AF_UNSPEC;
        return false;
    }
    pmcsdk_lineage_claim_hash(CLAIM_PORT, hash_bytes(&port, sizeof port));
    pmcsdk_listening_serve();
    return true;
}

bool pmcsdk_listening_is_on(void)
{
    return address_is_set(&listening.address);
}

void pmcsdk_listening_serve(void)
{
    give_order(ORDER_SERVE);
}

void pmcsdk_listening_pause(void)
{
    give_order(ORDER_LEAVE);
    if (listening.has_thread)
        pmcsdk_own_thread_join(&listening.thread);
    listening.has_thread = false;
}

void pmcsdk_listening_resume(void)
{
    struct error error;

    if (address_is_set(&listening.address) && start_thread(&error) != 0)
        pmcsdk_warn(WARN_LISTEN, "after a pause of our threads, %s", error.text);
    pmcsdk_listening_serve();
}

void pmcsdk_listening_stop(void)
{
    pmcsdk_listening_pause();
    pmcsdk_listening_forget();
}

void pmcsdk_listening_forget(void)
{
    if (listening.shared_socket != 0)
        close(listening.shared_socket);
    listening.shared_socket = 0;
    listening.has_thread = false;
    if (address_is_set(&listening.address))
        listening.inherited = listening.address;
    listening.address.any.sa_family = AF_UNSPEC;
    pmcsdk_lineage_release(CLAIM_PORT);
}

bool pmcsdk_listening_is_caller(void)
{
    return is_listener;
}

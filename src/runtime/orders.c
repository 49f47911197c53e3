#include "src/runtime/orders.h"

#include "src/kern_iface/mailbox.h"
#include "src/kern_iface/sys.h"

#include <errno.h>

#define LEASE_NS (2 * NS_PER_S)

enum { MAX_BOARDS = 8 };

struct board {
    uint32_t serial; /* odd while the rest is being written */
    uint32_t serials[CHANGEABLE_SETTINGS];
    shared_u64 loans_until_ns;
    struct loans loans;
    char texts[CHANGEABLE_SETTINGS][MAX_SETTING_BYTES];
};

struct view {
    struct board *board;
    pid_t owner;
    /* As far as this process has read or written it. */
    uint32_t serial, serials[CHANGEABLE_SETTINGS];
    bool has_loans;
};

static struct {
    struct view views[MAX_BOARDS];
    unsigned ancestors; /* this process's own comes after theirs */
} orders;

static void copy_shared(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        STORE(((char *)to)[i], LOAD(((const char *)from)[i], RELAXED), RELAXED);
}

/* ---- Giving ---- */

static struct view *own_view(void)
{
    struct view *view = &orders.views[orders.ancestors];
    return orders.ancestors < MAX_BOARDS && LOAD(view->board, ACQUIRE) != NULL ? view : NULL;
}

static void step(struct view *view)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    STORE(view->board->serial, ++view->serial, RELAXED);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void pmcsdk_orders_give_changes(const struct changes *changes)
{
    struct view *view = own_view();

    if (view == NULL)
        return;
    step(view);
    for (unsigned i = 0; i < CHANGEABLE_SETTINGS; i++) {
        if (!has_change(changes, i))
            continue;
        copy_shared(view->board->texts[i], changes->texts[i], MAX_SETTING_BYTES);
        STORE(view->board->serials[i], ++view->serials[i], RELAXED);
    }
    step(view);
}

void pmcsdk_orders_give_loans(const struct loans *loans)
{
    struct view *view = own_view();

    if (view == NULL)
        return;
    STORE(view->has_loans, loans->taken != 0, RELAXED);
    pmcsdk_orders_renew_loans();
    step(view);
    copy_shared(&view->board->loans, loans, sizeof *loans);
    step(view);
}

void pmcsdk_orders_renew_loans(void)
{
    const struct view *view = own_view();

    if (view != NULL && LOAD(view->has_loans, RELAXED))
        STORE(view->board->loans_until_ns, sys_now_ns() + LEASE_NS, RELAXED);
}

/* ---- Taking ---- */

static bool lease_holds(const struct view *view)
{
    return sys_now_ns() < LOAD(view->board->loans_until_ns, RELAXED);
}

static bool has_news(const struct view *view)
{
    const uint32_t serial = LOAD(view->board->serial, RELAXED);

    return (serial != LOAD(view->serial, RELAXED) && serial % 2 == 0) ||
           (LOAD(view->has_loans, RELAXED) && !lease_holds(view));
}

bool pmcsdk_orders_need_polling(void)
{
    return orders.ancestors != 0 || (own_view() != NULL && LOAD(own_view()->has_loans, RELAXED));
}

bool pmcsdk_orders_have_come(void)
{
    for (unsigned i = 0; i < orders.ancestors; i++)
        if (has_news(&orders.views[i]))
            return true;
    return false;
}

/* False if it was being written. */
static bool read_board(const struct view *view, struct board *copy)
{
    const uint32_t serial = LOAD(view->board->serial, ACQUIRE);

    copy_shared(copy, view->board, sizeof *copy);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    copy->serial = serial;
    return serial % 2 == 0 && serial == LOAD(view->board->serial, RELAXED);
}

static void take_from(struct view *view, struct changes *changes, struct loans *loans)
{
    struct board copy; /* on the service thread's stack */

    for (int tries = 0; !read_board(view, &copy); tries++) {
        if (tries == 10) {
            STORE(view->has_loans, false, RELAXED);
            return;
        }
        sys_sleep_ns(NS_PER_MS);
    }
    const bool is_alive = SYS(tgkill, view->owner, view->owner, 0) != -ESRCH;

    for (unsigned i = 0; i < CHANGEABLE_SETTINGS; i++) {
        if (copy.serials[i] != view->serials[i] && is_alive) {
            copy_shared(changes->texts[i], copy.texts[i], MAX_SETTING_BYTES);
            changes->texts[i][MAX_SETTING_BYTES - 1] = '\0';
            changes->given |= 1U << i;
        }
        view->serials[i] = copy.serials[i];
    }
    STORE(view->has_loans, copy.loans.taken != 0 && is_alive && lease_holds(view), RELAXED);
    STORE(view->serial, copy.serial, RELAXED);
    if (view->has_loans)
        *loans = copy.loans;
}

void pmcsdk_orders_take(struct changes *changes, struct loans *loans)
{
    changes->given = loans->taken = 0;
    for (unsigned i = 0; i < orders.ancestors; i++)
        take_from(&orders.views[i], changes, loans);
    for (struct loan *loan = loans->loans; loan < loans->loans + MAX_LOANS; loan++)
        loan->events[sizeof loan->events - 1] = '\0';
}

/* ---- fork ---- */

void pmcsdk_orders_join(struct mailbox *box, pid_t command)
{
    struct view *view = &orders.views[0];

    _Static_assert(sizeof(struct board) <= sizeof box->orders, "it must fit");
    *view = (struct view){.board = (struct board *)box->orders, .owner = command};
    orders.ancestors = command != sys_getpid();
    if (orders.ancestors != 0)
        return;
    /* It may have been another program before. */
    view->serial = LOAD(view->board->serial, RELAXED) / 2 * 2;
    copy_shared(view->serials, view->board->serials, sizeof view->serials);
}

void pmcsdk_orders_before_fork(const struct loans *loans)
{
    if (orders.ancestors == MAX_BOARDS || own_view() != NULL)
        return;
    struct view *view = &orders.views[orders.ancestors];

    view->owner = sys_getpid();
    STORE(view->board, pmcsdk_map_shared(sizeof *view->board), RELEASE);
    if (loans->taken != 0)
        pmcsdk_orders_give_loans(loans);
}

void pmcsdk_orders_forget(void)
{
    orders.ancestors += own_view() != NULL;
}

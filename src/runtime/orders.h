/* How changes of settings, and loans, reach the processes that were forked before them.
 *
 * A process that forks shares a board with its descendants, and each reads the boards of all its
 * ancestors. Any of them can write there too, so what is read is only text for the usual checks,
 * and the board of a process that has ended counts for nothing. The caller holds the life cycle's
 * lock, except where a call says otherwise. */
#pragma once

#include "src/settings/changes.h"
#include "src/settings/loans.h"

/* These do nothing in a process that has not forked. */
void pmcsdk_orders_give_changes(const struct changes *changes);
void pmcsdk_orders_give_loans(const struct loans *loans);

/* For the service thread, between its rounds; it needs no lock. Loans lapse unless they are
 * renewed. */
void pmcsdk_orders_renew_loans(void);

/* Whether pmcsdk_orders_take() has anything new. It needs no lock. */
bool pmcsdk_orders_have_come(void);

/* Whether any may come, or a loan must be renewed. Neither rings a bell. */
bool pmcsdk_orders_need_polling(void);

/* The changes since the last call, and the loans that hold now. */
void pmcsdk_orders_take(struct changes *changes, struct loans *loans);

/* Under `pmcsdk record`, before any fork: the command's board is in the mailbox. */
struct mailbox;
void pmcsdk_orders_join(struct mailbox *box, pid_t command);

/* `loans` are those that this process has given. */
void pmcsdk_orders_before_fork(const struct loans *loans);

/* In a forked child, which has what its parent had ordered up to then. */
void pmcsdk_orders_forget(void);

/* The thread that runs libpmcsdk_http.
 *
 * It has a table of descriptors of its own, which holds the port and every connection. So the host
 * cannot close or reuse them, they take none of its numbers, and no child inherits them. The caller
 * holds the life cycle's lock. */
#pragma once

#include "src/settings/address.h"
#include "src/settings/endpoint.h"

/* Does nothing if the address is not set, or an ancestor process has it. Finds the library, and
 * returns when the port is open. Returns 0 or -errno. */
int pmcsdk_listening_open(const union address *address, const struct endpoint *calls,
                          struct error *error);

/* Serves on the port that an ancestor had when it forked. False if that cannot be opened. */
bool pmcsdk_listening_take_over(void);

bool pmcsdk_listening_is_on(void);

/* Until then, clients wait. */
void pmcsdk_listening_serve(void);

/* Answers the requests that are waiting with an error, and closes the port. Once it serves, the
 * caller must not hold the dumps' lock. */
void pmcsdk_listening_stop(void);

/* The same, for a while. The new thread has the caller's credentials and namespaces. */
void pmcsdk_listening_pause(void);
void pmcsdk_listening_resume(void);

/* In a forked child, which does not listen. */
void pmcsdk_listening_forget(void);

/* These need no lock. */
bool pmcsdk_listening_must_leave(void);
bool pmcsdk_listening_is_caller(void);

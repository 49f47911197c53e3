/* Reading calls and prologues, for a stack whose frame pointer or link register is unknown. */
#pragma once

#include "src/arch/machine.h"

/* Whether a call ends at `return_address`. *target is where it leads, past any stub of the
 * linker's; or 0 if the port cannot tell. */
bool pmcsdk_arch_call_before(const struct machine_code *code, uintptr_t return_address,
                             uintptr_t *target);

#if ARCH_HAS_LINK
/* Nearly every function that calls saves the frame pointer, and has its own below its locals. */
static inline uintptr_t pmcsdk_arch_locals_bytes(const struct machine_code *code, uintptr_t start,
                                                 uintptr_t end)
{
    (void)code, (void)start, (void)end;
    return 0;
}
#else
/* How far a prologue moves the stack pointer for its locals, once it has set the frame pointer at
 * `start`; 0 if that is not plain. It reads no instruction from `end` on. */
uintptr_t pmcsdk_arch_locals_bytes(const struct machine_code *code, uintptr_t start, uintptr_t end);
#endif

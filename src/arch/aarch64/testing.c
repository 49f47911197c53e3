#include "tests/hosts/assembly.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define COUNT_DOWN "1: subs x0, x0, 1\n b.ne 1b\n"
#define OBSCURE_RETURN "add sp, sp, x0, lsl 1\n ret\n" /* by nothing */
#define WITH_JUNK "mov x2, x29\n mov x29, x1\n" COUNT_DOWN "mov x29, x2\n" OBSCURE_RETURN
#define SAVES_BOTH ".cfi_offset x29, -16\n.cfi_offset x30, -8\n"

ASSEMBLE(undescribed, WITH_JUNK);
ASSEMBLE(trusts_junk, DESCRIBED(".cfi_def_cfa x29, 16\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(claims_a_huge_frame, DESCRIBED(".cfi_def_cfa_offset 0x1800000\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(claims_to_be_a_signal,
         DESCRIBED("", "mov x3, x30\n bl 2f\n mov x8, 139\n svc 0\n2:" COUNT_DOWN "ret x3\n"));

/* The frame is at the address that the frame pointer points to: breg29 0; deref. */
ASSEMBLE(follows_junk, DESCRIBED(".cfi_escape 0x0f, 3, 0x8d, 0, 0x06\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(runs_on_junk, DESCRIBED(".cfi_def_cfa_offset 16\n" SAVES_BOTH,
                                 "mov x2, sp\n mov sp, x1\n" COUNT_DOWN "mov sp, x2\n ret\n"));
ASSEMBLE_AS_DATA(COUNT_DOWN "ret\n");

/* It signs its return address too, and saves it 0x2d words down: an operand like that opcode. */
ASSEMBLE(keeps_its_frame_in_a_register,
         DESCRIBED("", "hint 25\n.cfi_negate_ra_state\n stp x19, x30, [sp, -368]!\n"
                       ".cfi_def_cfa_offset 368\n.cfi_offset x19, -368\n"
                       ".cfi_escape 0x9e, 0x2d\n mov x19, sp\n.cfi_def_cfa_register x19\n"
                       "and sp, x19, -64\n blr x1\n mov sp, x19\n.cfi_def_cfa_register sp\n"
                       "ldp x19, x30, [sp], 368\n.cfi_def_cfa_offset 0\n.cfi_restore x19\n"
                       ".cfi_restore x30\n hint 29\n.cfi_negate_ra_state\n ret\n"));
ASSEMBLE(saves_its_stack_pointer,
         DESCRIBED("", "str x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x30, -16\n"
                       "mov x2, sp\n.cfi_def_cfa_register x2\n sub x3, sp, 64\n and sp, x3, -64\n"
                       "str x2, [sp]\n.cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16\n blr x1\n"
                       "ldr x2, [sp]\n mov sp, x2\n.cfi_def_cfa sp, 16\n ldr x30, [sp], 16\n"
                       ".cfi_def_cfa_offset 0\n.cfi_restore x30\n ret\n"));

ASSEMBLE(two_instructions, DESCRIBED("", COUNT_DOWN "ret\n"));
ASSEMBLE(step_by_step, "mov x0, 0\n ret\n");

void cancel_call(int tid)
{
    int none = -1;

    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&none, sizeof none});
}

void set_call_error(int tid, int error)
{
    long x0 = -error;

    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&x0, sizeof x0});
}

#include "tests/hosts/assembly.h"

#include <sys/ptrace.h>

#define COUNT_DOWN "1: addic. 3, 3, -1\n bne 1b\n"
#define WITH_JUNK "mr 5, 31\n mflr 6\n mr 31, 4\n" COUNT_DOWN "mr 31, 5\n mtctr 6\n bctr\n"
#define SAVES_BOTH ".cfi_offset 31, -4\n.cfi_offset 65, 4\n"

ASSEMBLE(undescribed, WITH_JUNK);
ASSEMBLE(trusts_junk, DESCRIBED(".cfi_def_cfa 31, 32\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(claims_a_huge_frame, DESCRIBED(".cfi_def_cfa_offset 0x1800000\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(claims_to_be_a_signal,
         DESCRIBED("", "mflr 6\n bl 2f\n li 0, 172\n sc\n2:" COUNT_DOWN "mtlr 6\n blr\n"));

/* The frame is at the address that the frame pointer points to: breg31 0; deref. */
ASSEMBLE(follows_junk, DESCRIBED(".cfi_escape 0x0f, 3, 0x8f, 0, 0x06\n" SAVES_BOTH, WITH_JUNK));
ASSEMBLE(runs_on_junk, DESCRIBED(".cfi_def_cfa_offset 32\n" SAVES_BOTH,
                                 "mr 5, 1\n mr 1, 4\n" COUNT_DOWN "mr 1, 5\n blr\n"));
ASSEMBLE_AS_DATA(COUNT_DOWN "blr\n");

#define ENTER "stwu 1, -16(1)\n.cfi_def_cfa_offset 16\n mflr 0\n stw 0, 20(1)\n.cfi_offset 65, 4\n"
#define REALIGN "addi 5, 1, -64\n clrrwi 5, 5, 6\n stw 1, 0(5)\n mr 1, 5\n"
#define CALL "mtctr 4\n bctrl\n"
#define RETURN                                                                                     \
    "lwz 0, 20(1)\n mtlr 0\n.cfi_restore 65\n addi 1, 1, 16\n.cfi_def_cfa_offset 0\n blr\n"

ASSEMBLE(keeps_its_frame_in_a_register,
         DESCRIBED("", ENTER "stw 30, 8(1)\n.cfi_offset 30, -8\n mr 30, 1\n"
                             ".cfi_def_cfa_register 30\n" REALIGN CALL "mr 1, 30\n"
                             ".cfi_def_cfa_register 1\n lwz 30, 8(1)\n.cfi_restore 30\n" RETURN));
ASSEMBLE(saves_its_stack_pointer,
         DESCRIBED("", ENTER REALIGN ".cfi_escape 0x0f, 5, 0x71, 0, 0x06, 0x23, 16\n" CALL
                                     "lwz 1, 0(1)\n.cfi_def_cfa 1, 16\n" RETURN));

ASSEMBLE(two_instructions, DESCRIBED("", COUNT_DOWN "blr\n"));
ASSEMBLE(step_by_step, "li 3, 0\n blr\n");

void cancel_call(int tid)
{
    ptrace(PTRACE_POKEUSER, tid, 0L, -1L);
}

void set_call_error(int tid, int error)
{
    const long r3 = 3 * 4, conditions = 38 * 4, summary_overflow = 1 << 28;

    ptrace(PTRACE_POKEUSER, tid, r3, (long)error);
    ptrace(PTRACE_POKEUSER, tid, conditions,
           ptrace(PTRACE_PEEKUSER, tid, conditions, 0L) | summary_overflow);
}

#include "tests/hosts/assembly.h"

#include <sys/ptrace.h>

#define SAVES_BOTH ".cfi_offset 31, -4\n.cfi_offset 65, 4\n"

#include "src/arch/ppc64le/power_testing.h"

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

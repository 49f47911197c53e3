#include "tests/hosts/assembly.h"

#include <sys/ptrace.h>

#define SAVES_BOTH ".cfi_offset 31, -8\n.cfi_offset 65, 16\n"

#include "src/arch/ppc64le/power_testing.h"

#define SAVE_LINK "mflr 0\n std 0, 16(1)\n.cfi_offset 65, 16\n"
#define REALIGN "addi 5, 1, -64\n clrrdi 5, 5, 6\n std 1, 0(5)\n mr 1, 5\n"
#define CALL "std 2, 24(1)\n mr 12, 4\n mtctr 12\n bctrl\n ld 2, 24(1)\n"
#define RETURN "ld 0, 16(1)\n mtlr 0\n.cfi_restore 65\n blr\n"

ASSEMBLE(keeps_its_frame_in_a_register,
         DESCRIBED("",
                   SAVE_LINK "std 30, -8(1)\n.cfi_offset 30, -8\n mr 30, 1\n"
                             ".cfi_def_cfa_register 30\n" REALIGN CALL "mr 1, 30\n"
                             ".cfi_def_cfa_register 1\n ld 30, -8(1)\n.cfi_restore 30\n" RETURN));
ASSEMBLE(saves_its_stack_pointer,
         DESCRIBED("", SAVE_LINK REALIGN ".cfi_escape 0x0f, 3, 0x71, 0, 0x06\n" CALL
                                         "ld 1, 0(1)\n.cfi_def_cfa 1, 0\n" RETURN));

ASSEMBLE(two_instructions, DESCRIBED("", COUNT_DOWN "blr\n"));
ASSEMBLE(step_by_step, "li 3, 0\n blr\n");

void cancel_call(int tid)
{
    ptrace(PTRACE_POKEUSER, tid, 0L, -1L);
}

void set_call_error(int tid, int error)
{
    const long r3 = 3 * 8, conditions = 38 * 8, trap = 40 * 8, summary_overflow = 1 << 28;
    const bool is_scv = (ptrace(PTRACE_PEEKUSER, tid, trap, 0L) & 0xfff0) == 0x3000;

    ptrace(PTRACE_POKEUSER, tid, r3, is_scv ? -(long)error : (long)error);
    ptrace(PTRACE_POKEUSER, tid, conditions,
           ptrace(PTRACE_PEEKUSER, tid, conditions, 0L) | summary_overflow);
}

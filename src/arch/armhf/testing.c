#include "tests/hosts/assembly.h"

#include <sys/ptrace.h>

__asm__(".syntax unified\n.arm");

#define COUNT_DOWN "1: subs r0, r0, #1\n bne 1b\n"
#define OBSCURE_RETURN "add sp, sp, r0\n bx lr\n" /* by nothing */
#define WITH_JUNK "mov r2, r7\n mov r7, r1\n" COUNT_DOWN "mov r7, r2\n" OBSCURE_RETURN
#define TABLED(rules, body) ".fnstart\n" rules body ".fnend\n"

ASSEMBLE(undescribed, TABLED(".cantunwind\n", WITH_JUNK));
ASSEMBLE(trusts_junk, TABLED(".save {r7, lr}\n.setfp r7, sp\n", WITH_JUNK));
ASSEMBLE(claims_a_huge_frame, TABLED(".save {r7, lr}\n.pad #0x1800000\n", WITH_JUNK));
ASSEMBLE(claims_to_be_a_signal,
         TABLED("", "mov r3, lr\n bl 2f\n mov r7, #173\n svc 0\n2:" COUNT_DOWN
                    "mov lr, r3\n" OBSCURE_RETURN));
ASSEMBLE(follows_junk, TABLED(".save {sp, lr}\n.setfp r7, sp\n", WITH_JUNK));
ASSEMBLE(runs_on_junk, TABLED(".save {r7, lr}\n", "mov r2, sp\n mov sp, r1\n" COUNT_DOWN
                                                  "mov sp, r2\n" OBSCURE_RETURN));
ASSEMBLE_AS_DATA(COUNT_DOWN "bx lr\n");

/* In the two frame pointers: the first with a table, and the second with none. */
ASSEMBLE(keeps_its_frame_in_a_register,
         TABLED(".save {r11, lr}\n.setfp r11, sp\n", "push {r11, lr}\n mov r11, sp\n"
                                                     "bic sp, sp, #63\n blx r1\n mov sp, r11\n"
                                                     "pop {r11, pc}\n"));
ASSEMBLE(saves_its_stack_pointer,
         TABLED(".cantunwind\n", "push {r7, lr}\n mov r7, sp\n bic sp, sp, #63\n blx r1\n"
                                 "mov sp, r7\n pop {r7, pc}\n"));

ASSEMBLE(two_instructions, COUNT_DOWN "bx lr\n");
ASSEMBLE(step_by_step, "mov r0, #0\n bx lr\n");

void cancel_call(int tid)
{
    ptrace(PTRACE_SET_SYSCALL, tid, 0L, -1L);
}

void set_call_error(int tid, int error)
{
    ptrace(PTRACE_POKEUSER, tid, 0L, -(long)error);
}

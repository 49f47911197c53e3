#include "tests/hosts/assembly.h"

#include <sys/ptrace.h>
#include <sys/reg.h>

#define ARGUMENTS "mov 4(%esp), %ecx\n mov 8(%esp), %edx\n"
#define COUNT_DOWN "1: dec %ecx\n jnz 1b\n"
#define WITH_JUNK ARGUMENTS "push %ebp\n mov %edx, %ebp\n" COUNT_DOWN "pop %ebp\n ret\n"

ASSEMBLE(undescribed, WITH_JUNK);
ASSEMBLE(trusts_junk, DESCRIBED(".cfi_def_cfa %ebp, 8\n.cfi_offset %ebp, -8\n", WITH_JUNK));
ASSEMBLE(claims_a_huge_frame, DESCRIBED(".cfi_def_cfa_offset 0x1800000\n", WITH_JUNK));
ASSEMBLE(claims_to_be_a_signal,
         DESCRIBED("", ARGUMENTS "call 2f\n mov $173, %eax\n int $0x80\n2:" COUNT_DOWN
                                 "pop %eax\n ret\n"));

/* The frame is at the address that the frame pointer points to: breg5 0; deref. */
ASSEMBLE(follows_junk, DESCRIBED(".cfi_escape 0x0f, 3, 0x75, 0, 0x06\n", WITH_JUNK));
ASSEMBLE(runs_on_junk, DESCRIBED("", ARGUMENTS "mov %esp, %eax\n mov %edx, %esp\n" COUNT_DOWN
                                               "mov %eax, %esp\n ret\n"));
ASSEMBLE_AS_DATA(ARGUMENTS COUNT_DOWN "ret\n");

ASSEMBLE(keeps_its_frame_in_a_register,
         DESCRIBED("", ARGUMENTS "push %ebx\n.cfi_adjust_cfa_offset 4\n.cfi_offset %ebx, -8\n"
                                 "mov %esp, %ebx\n.cfi_def_cfa_register %ebx\n sub $4, %esp\n"
                                 "and $-64, %esp\n mov %ecx, (%esp)\n call *%edx\n"
                                 "mov %ebx, %esp\n.cfi_def_cfa_register %esp\n pop %ebx\n"
                                 ".cfi_adjust_cfa_offset -4\n.cfi_restore %ebx\n ret\n"));
ASSEMBLE(saves_its_stack_pointer,
         DESCRIBED("", ARGUMENTS "mov %esp, %eax\n.cfi_def_cfa_register %eax\n sub $64, %esp\n"
                                 "and $-64, %esp\n mov %eax, 8(%esp)\n"
                                 ".cfi_escape 0x0f, 5, 0x74, 8, 0x06, 0x23, 4\n mov %ecx, (%esp)\n"
                                 "call *%edx\n mov 8(%esp), %esp\n.cfi_def_cfa %esp, 4\n ret\n"));

ASSEMBLE(two_instructions, DESCRIBED("", ARGUMENTS COUNT_DOWN "ret\n"));

/* The CPU can, but libunwind, which is the reference, faults on the wrong table of glibc's
 * memcpy(). */
ASSEMBLE(step_by_step, "xor %eax, %eax\n ret\n");

void cancel_call(int tid)
{
    ptrace(PTRACE_POKEUSER, tid, ORIG_EAX * sizeof(long), -1L);
}

void set_call_error(int tid, int error)
{
    ptrace(PTRACE_POKEUSER, tid, EAX * sizeof(long), -(long)error);
}

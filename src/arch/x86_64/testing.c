#include "tests/hosts/assembly.h"

#include <sys/ptrace.h>
#include <sys/reg.h>

#define COUNT_DOWN "1: dec %rdi\n jnz 1b\n"
#define WITH_JUNK "push %rbp\n mov %rsi, %rbp\n" COUNT_DOWN "pop %rbp\n ret\n"

ASSEMBLE(undescribed,
         "mov %rbp, %r8\n mov %rsi, %rbp\n" COUNT_DOWN "mov %r8, %rbp\n pop %rax\n jmp *%rax\n");
ASSEMBLE(trusts_junk, DESCRIBED(".cfi_def_cfa %rbp, 16\n.cfi_offset %rbp, -16\n", WITH_JUNK));
ASSEMBLE(claims_a_huge_frame, DESCRIBED(".cfi_def_cfa_offset 0x1800000\n", WITH_JUNK));
ASSEMBLE(claims_to_be_a_signal,
         DESCRIBED("", "call 2f\n mov $15, %eax\n syscall\n2:" COUNT_DOWN "pop %rax\n ret\n"));

/* The frame is at the address that the frame pointer points to: breg6 0; deref. */
ASSEMBLE(follows_junk, DESCRIBED(".cfi_escape 0x0f, 3, 0x76, 0, 0x06\n", WITH_JUNK));
ASSEMBLE(runs_on_junk,
         DESCRIBED("", "mov %rsp, %rax\n mov %rsi, %rsp\n" COUNT_DOWN "mov %rax, %rsp\n ret\n"));
ASSEMBLE_AS_DATA(COUNT_DOWN "ret\n");

/* As the lazy-binding resolver does it. */
ASSEMBLE(keeps_its_frame_in_a_register,
         DESCRIBED("", "push %rbx\n.cfi_adjust_cfa_offset 8\n.cfi_offset %rbx, -16\n"
                       "mov %rsp, %rbx\n.cfi_def_cfa_register %rbx\n and $-64, %rsp\n call *%rsi\n"
                       "mov %rbx, %rsp\n.cfi_def_cfa_register %rsp\n pop %rbx\n"
                       ".cfi_adjust_cfa_offset -8\n.cfi_restore %rbx\n ret\n"));

/* As OpenSSL does it: the old stack pointer is kept in the aligned frame. */
ASSEMBLE(saves_its_stack_pointer,
         DESCRIBED("", "mov %rsp, %rax\n.cfi_def_cfa_register %rax\n sub $64, %rsp\n"
                       "and $-64, %rsp\n mov %rax, 8(%rsp)\n"
                       ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n call *%rsi\n"
                       "mov 8(%rsp), %rsp\n.cfi_def_cfa %rsp, 8\n ret\n"));

ASSEMBLE(two_instructions, DESCRIBED("", COUNT_DOWN "ret\n"));
ASSEMBLE(step_by_step, DESCRIBED("", "pushf\n.cfi_adjust_cfa_offset 8\n andw $~0x100, (%rsp)\n"
                                     "shl $8, %edi\n orw %di, (%rsp)\n popf\n"
                                     ".cfi_adjust_cfa_offset -8\n mov $1, %eax\n ret\n"));

void cancel_call(int tid)
{
    ptrace(PTRACE_POKEUSER, tid, ORIG_RAX * sizeof(long), -1L);
}

void set_call_error(int tid, int error)
{
    ptrace(PTRACE_POKEUSER, tid, RAX * sizeof(long), -(long)error);
}

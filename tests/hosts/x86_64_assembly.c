/* Functions whose unwind information is missing, wrong or unusual. Each counts its first argument
 * down, with its second in the frame pointer. */
#include "tests/hosts/assembly.h"

#define FUNCTION(name, body)                                                                       \
    ".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" body ".size " #name        \
    ", . - " #name "\n"
#define COUNT_DOWN "1: dec %rdi\n jnz 1b\n"
#define WITH_JUNK "push %rbp\n mov %rsi, %rbp\n" COUNT_DOWN "pop %rbp\n ret\n"
#define DESCRIBED(rules, body) ".cfi_startproc\n" rules body ".cfi_endproc\n"

__asm__(FUNCTION(undescribed, WITH_JUNK));
__asm__(FUNCTION(trusts_junk,
                 DESCRIBED(".cfi_def_cfa %rbp, 16\n.cfi_offset %rbp, -16\n", WITH_JUNK)));
__asm__(FUNCTION(claims_a_huge_frame, DESCRIBED(".cfi_def_cfa_offset 0x7000000\n", WITH_JUNK)));
__asm__(FUNCTION(claims_to_be_a_signal, DESCRIBED(".cfi_signal_frame\n", WITH_JUNK)));

/* The frame is at the address that the frame pointer points to: breg6 0; deref. */
__asm__(FUNCTION(follows_junk, DESCRIBED(".cfi_escape 0x0f, 3, 0x76, 0, 0x06\n", WITH_JUNK)));

__asm__(FUNCTION(runs_on_junk, DESCRIBED("", "mov %rsp, %rax\n mov %rsi, %rsp\n" COUNT_DOWN
                                             "mov %rax, %rsp\n ret\n")));

/* Correct, and as the lazy-binding resolver does it: the frame is found through RBX. */
__asm__(FUNCTION(
    keeps_its_frame_in_rbx,
    DESCRIBED("", "push %rbx\n.cfi_adjust_cfa_offset 8\n.cfi_offset %rbx, -16\n"
                  "mov %rsp, %rbx\n.cfi_def_cfa_register %rbx\n and $-64, %rsp\n call *%rsi\n"
                  "mov %rbx, %rsp\n.cfi_def_cfa_register %rsp\n pop %rbx\n"
                  ".cfi_adjust_cfa_offset -8\n.cfi_restore %rbx\n ret\n")));

/* Correct, and as OpenSSL does it: the old stack pointer is kept in the aligned frame. */
__asm__(FUNCTION(
    saves_its_stack_pointer,
    DESCRIBED("", "mov %rsp, %rax\n.cfi_def_cfa_register %rax\n sub $64, %rsp\n and $-64, %rsp\n"
                  "mov %rax, 8(%rsp)\n.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n call *%rsi\n"
                  "mov 8(%rsp), %rsp\n.cfi_def_cfa %rsp, 8\n ret\n")));

__asm__(FUNCTION(step_by_step,
                 DESCRIBED("", "pushf\n.cfi_adjust_cfa_offset 8\n andw $~0x100, (%rsp)\n"
                               "shl $8, %edi\n orw %di, (%rsp)\n popf\n"
                               ".cfi_adjust_cfa_offset -8\n ret\n")));

/* dec %rdi; jnz back; ret */
const unsigned char generated_code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
const size_t generated_code_bytes = sizeof generated_code;

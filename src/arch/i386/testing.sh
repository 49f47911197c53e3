# shellcheck shell=bash disable=SC2034
# For tools/ports/test.sh, which says what each name is for. There is no guest, because the tests run
# on this machine's own kernel, and QEMU has no PMU for x86.
debian_architecture=i386
packages="g++-i686-linux-gnu libc6-i386" # never gcc-multilib, which removes the cross compilers

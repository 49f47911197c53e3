# shellcheck shell=bash disable=SC2034
# For tools/ports/test.sh, which says what each name is for. Debian 12 has only the compiler and the C
# library for this CPU, and so no kernel for a guest.
debian_architecture=""
packages="g++-powerpc-linux-gnu qemu-user dpkg-dev m4"

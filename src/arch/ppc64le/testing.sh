# shellcheck shell=bash disable=SC2034
# For tools/ports/test.sh, which says what each name is for.
debian_architecture=ppc64el
packages="g++-powerpc64le-linux-gnu qemu-user"
kernel_package=linux-image-powerpc64le
guest_settings="console=hvc0 OWN_EVENT=PM_RUN_INST_CMPL TOLERANCE=0.01 HAS_BRANCH_STACK=1"

# Debian 12's own QEMU counts, but signals no overflow. Of QEMU's CPUs, only POWER10 records branches.
backport=qemu-system-ppc

boot_machine() {
    local usr=${cache:?}/qemu/usr
    local lib=("$usr"/lib/*-linux-gnu)
    boot env "LD_LIBRARY_PATH=${lib[0]}" "QEMU_MODULE_DIR=${lib[0]}/qemu" "$usr/bin/qemu-system-ppc64" \
        -L "$usr/share/qemu" -M pseries,x-vof=on,cap-cfpc=broken,cap-ibs=broken,cap-ccf-assist=off \
        -cpu POWER10 -vga none "$@"
}

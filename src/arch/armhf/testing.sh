# shellcheck shell=bash disable=SC2034
# For tools/ports/test.sh, which says what each name is for.
debian_architecture=armhf
packages="g++-arm-linux-gnueabihf qemu-user qemu-system-arm device-tree-compiler"
kernel_package=linux-image-armmp
guest_settings="console=ttyAMA0 OWN_EVENT=arm_ac15::INST_RETIRED TOLERANCE=0.001"

# QEMU has the PMU, but leaves it out of a 32-bit board's device tree.
boot_machine() {
    local board=(qemu-system-arm -M "virt,highmem=off" -cpu cortex-a15) tree=${scratch:?}/board.dtb
    "${board[@]}" -m "${guest_memory:?}" -nographic -nic none -machine "dumpdtb=$tree" &&
        fdtput --auto-path --type s "$tree" /pmu compatible arm,cortex-a15-pmu &&
        fdtput --type x "$tree" /pmu interrupts 1 7 104 &&
        boot "${board[@]}" -dtb "$tree" "$@"
}

# shellcheck shell=bash disable=SC2034
# For tools/ports/test.sh, which says what each name is for.
debian_architecture=arm64
packages="g++-aarch64-linux-gnu qemu-user qemu-system-arm"
kernel_package=linux-image-arm64
guest_settings="console=ttyAMA0 OWN_EVENT=arm_ac57::INST_RETIRED TOLERANCE=0.001 HAS_USER_READS=1"

boot_with_pmu() {
    boot qemu-system-aarch64 -M virt -cpu cortex-a57 -icount shift=0,sleep=off "$@"
}

# This CPU signs return addresses.
boot_at_speed() {
    boot qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off,sme=off "$@"
}

# shellcheck shell=bash disable=SC2034
# For tools/ports/test.sh, which says what each name is for.
debian_architecture=arm64
packages="g++-aarch64-linux-gnu qemu-user qemu-system-arm"
kernel_package=linux-image-arm64
guest_settings="console=ttyAMA0 OWN_EVENT=arm_ac57::INST_RETIRED TOLERANCE=0.001 HAS_USER_READS=1"
newest_cpu=max,pauth-impdef=on,sve=off,sme=off # which signs return addresses

boot_machine() {
    boot qemu-system-aarch64 -M virt -cpu cortex-a57 "$@"
}

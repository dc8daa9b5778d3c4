# shellcheck shell=bash
# Building an image and running it. A chip is M3 or M0.

IMAGES=(quickstart sensors heap races crystal)
declare -A TARGET=([M3]=thumbv7m-none-eabi [M0]=thumbv6m-none-eabi)
declare -A MACHINE=([M3]=mps2-an385 [M0]=microbit)

fail() {
    echo "$1" >&2
    exit 1
}

need() {
    command -v "$1" >/dev/null || fail "$1 is missing. Install it: $2"
}

find_tools() {
    local settings
    need cargo "see https://rustup.rs"
    need timeout "apt install coreutils"
    need qemu-system-arm "apt install qemu-system-arm"
    settings=$(../../.ci/targets "${TARGET[@]}")
    eval "$settings"
}

# build CHIP PACKAGE [CARGO_OPTION...]
build() {
    cargo build --quiet --release --target-dir target --target "${TARGET[$1]}" --package "${@:2}"
}

# elf CHIP IMAGE
elf() {
    echo "target/${TARGET[$1]}/release/$2"
}

# emulate CHIP IMAGE [QEMU_OPTION...]
emulate() {
    # The mps2-an385 always has a network card, and QEMU warns that it is not connected.
    {
        timeout 120 qemu-system-arm -machine "${MACHINE[$1]}" -display none -monitor none -serial none -nic none \
            -semihosting-config enable=on,target=native -kernel "$(elf "$1" "$2")" "${@:3}" 2>&1 >&4 |
            sed '/nic .* has no peer/d' >&2
    } 4>&1
}

# shellcheck shell=bash
# `run measure`. Every figure is a count, so the load on the machine does not change it.

# Routines that the compiler supplies. Most firmware links them already, for one reason or another.
BUILTINS='compiler_builtins|__aeabi_|__udiv|__mul'
FORMATTING_OR_FLOATS='core::fmt::|__aeabi_([fd]|u?[il]2[fd])|compiler_builtins::float'

# trace CHIP IMAGE [cpu]: prints what trace.awk prints, and leaves the image's own output in target/output. The stack is
# measured only with `cpu`, which is slow.
trace() {
    local one_by_one=(-singlestep)
    if [[ $(qemu-system-arm -help) == *one-insn-per-tb* ]]; then one_by_one=(-accel "tcg,one-insn-per-tb=on"); fi
    emulate "$1" "$2" -icount shift=0,sleep=off "${one_by_one[@]}" -d "in_asm,exec,nochain${3:+,$3}" -D /dev/fd/3 \
        3>&1 >target/output | awk -f scripts/trace.awk || fail "$2 failed on Cortex-$1"
}

# symbol_bytes CHIP IMAGE PATTERN: the total size of the symbols that match. Aliases count once.
symbol_bytes() {
    nm --demangle --print-size --radix=d "$(elf "$1" "$2")" |
        awk -v pattern="$3" 'NF > 3 && $0 ~ pattern && !seen[$1]++ { sum += $2 } END { print sum + 0 }'
}

# sizes CHIP IMAGE: flash, and static RAM without the heap's arena.
sizes() {
    size "$(elf "$1" "$2")" | awk -v arena="$(symbol_bytes "$1" "$2" ARENA)" 'NR == 2 { print $1 + $2, $2 + $3 - arena }'
}

# added CHIP IMAGE: the flash, builtins and static RAM that an image has over the empty one.
added() {
    local flash ram empty_flash empty_ram
    read -r flash ram < <(sizes "$1" "$2")
    read -r empty_flash empty_ram < <(sizes "$1" empty)
    echo $((flash - empty_flash)) \
        $(($(symbol_bytes "$1" "$2" "$BUILTINS") - $(symbol_bytes "$1" empty "$BUILTINS"))) $((ram - empty_ram))
}

row() {
    printf '| %-27s |' "$1"
    printf ' %12s |' "${@:2}"
    echo
}

# table TITLE COLUMN...: starts a table in Markdown.
table() {
    printf '\n%s:\n\n' "$1"
    row "" "${@:2}"
    printf '|-----------------------------|'
    printf -- '-------------:|%.0s' "${@:2}"
    echo
}

# compare TITLE FEATURES
compare() {
    local image flash builtins ram counts instructions stack
    local ours=(by-hand{,-stream} paceline-{unordered,ordered}) peers=(futures-{buffered,util}-{unordered,ordered})
    local -A heap
    # Counting the heap costs flash and instructions, so it has a build of its own.
    build M3 peers --features "heap-peak,$2"
    for image in "${peers[@]}"; do heap[$image]=$(emulate M3 "$image" -icount shift=0,sleep=off); done
    build M3 peers --features "$2"
    build M3 bench --features "$2"

    table "$1" Flash "(builtins)" "Static RAM" "Peak heap" "Peak stack" Instructions
    for image in "${ours[@]}" "${peers[@]}"; do
        read -r flash builtins ram < <(added M3 "$image")
        counts=$(trace M3 "$image" cpu)
        read -r instructions stack _ <<<"$counts"
        row "$image" "$flash" "($builtins)" "$ram" "${heap[$image]:-0}" "$stack" "$instructions"
    done
}

# What each piece adds by itself, and all of them together. They share the builtins and the clock.
pieces() {
    local image chip flash builtins ram cells
    table "What each piece adds" "M3 flash" "(builtins)" "M0 flash" "(builtins)" "Static RAM"
    for image in paceline-{unordered,ordered} pool bucket retry together; do
        cells=()
        for chip in M3 M0; do
            emulate "$chip" "$image" -icount shift=0,sleep=off || fail "$image failed on Cortex-$chip"
            (($(symbol_bytes "$chip" "$image" "$FORMATTING_OR_FLOATS") == 0)) ||
                fail "$image links formatting or floating-point code on Cortex-$chip"
            read -r flash builtins ram < <(added "$chip" "$image")
            cells+=("$flash" "($builtins)")
        done
        row "$image" "${cells[@]}" "$ram"
    done
    printf '\nNone of them links formatting or floating-point code.\n'
}

interrupts_off() {
    local counts m3 m0 name stretch=3 # After the instructions, the stack, and the stretch before the first case.
    counts=$(trace M3 interrupts-off)
    read -ra m3 <<<"$counts"
    counts=$(trace M0 interrupts-off)
    read -ra m0 <<<"$counts"
    table "The most instructions in a row with interrupts off" M3 M0
    while read -r name; do
        row "$name" "${m3[stretch]}" "${m0[stretch]}"
        stretch=$((stretch + 1))
    done <target/output
}

measure() {
    need size "apt install binutils"
    need nm "apt install binutils"
    echo "Sizes are in bytes. Flash and static RAM are what an image adds to one that runs a single job."
    compare "Cortex-M3: 100 jobs of 10 ms, 8 at once, taken by \`for_each\`" for-each
    compare "The same, taken in a loop over \`next\`" ""
    compare "Cortex-M3: 100 jobs of 5 to 15 ms, 8 at once, taken by \`for_each\`" staggered,for-each
    compare "The same, taken in a loop over \`next\`" staggered
    build M3 bench --features for-each
    build M0 bench --features for-each
    pieces
    interrupts_off
}

# Reads QEMU's log of every instruction (-d in_asm,exec,cpu,nochain) and prints, on one line: the instructions
# executed, the peak stack in bytes, and then, for each stretch that ends in a semihosting call, the most instructions
# in a row with interrupts off.

function hex(digits,    value, i) {
    for (i = 1; i <= length(digits); i++) value = value * 16 + index("0123456789abcdef", substr(digits, i, 1)) - 1
    return value
}

function retire() {
    if (address == "") return
    executed++
    # Critical sections nest: each begins with `cpsid`, and ends by restoring PRIMASK.
    if (kind[address] == "off") depth++
    if (depth > 0 && ++masked > longest) longest = masked
    if (kind[address] == "restore" && --depth == 0) masked = 0
    if (kind[address] == "call") {
        stretches = stretches " " longest + 0
        longest = 0
    }
    address = ""
}

# An instruction is disassembled once, before it first runs.
/^0x/ {
    if (/cpsid/) kind[substr($1, 3, 8)] = "off"
    if (/msr +primask/) kind[substr($1, 3, 8)] = "restore"
    if (/bkpt/) kind[substr($1, 3, 8)] = "call"
}

/^Trace/ {
    retire()
    split($4, field, "/")
    address = substr(field[2], length(field[2]) - 7)
}

# The last instruction was logged and then put off, and will be logged again.
/^(Stopped execution|cpu_io_recompile)/ { address = "" }

/^R12=/ {
    pointer = "" substr($2, 5)
    if (top == "") top = lowest = pointer
    if (pointer < lowest) lowest = pointer
}

END {
    retire()
    print executed, hex(top) - hex(lowest) stretches
}

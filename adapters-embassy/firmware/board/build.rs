fn main() {
    // The linker script of cortex-m-rt looks for `memory.x` on the search path.
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=memory.x");
}

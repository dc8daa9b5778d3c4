//! Runs the code in the README and the manual as doctests. `.ci/firmware` checks that of `firmware.md`, and
//! paceline-redis that of `sharing-a-quota.md`.

macro_rules! pages {
    ($($module:ident = $path:literal,)*) => {
        $(
            #[doc = include_str!(concat!("../../", $path))]
            mod $module {}
        )*

        #[test]
        fn every_page_with_code_is_listed() {
            for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
                let entry = entry.unwrap();
                let page = format!("docs/{}", entry.file_name().display());
                let has_code = std::fs::read_to_string(entry.path()).unwrap().contains("```rust");
                let listed = ["docs/firmware.md", "docs/sharing-a-quota.md", $($path),*].contains(&&*page);
                assert!(listed || !has_code, "{page} is not listed");
            }
        }
    };
}

pages! {
    readme = "README.md",
    choosing = "docs/choosing.md",
    clocks = "docs/clocks.md",
    comparison = "docs/comparison.md",
    examples = "docs/examples.md",
    limiters = "docs/limiters.md",
    map = "docs/map.md",
    migrating = "docs/migrating.md",
    observing = "docs/observing.md",
    pool = "docs/pool.md",
    retry = "docs/retry.md",
    testing = "docs/testing.md",
}

//! Programs that must not compile.
//!
//! Each has one blank, with a wrong and a right way to fill it. The right way must compile, so the wrong way is the
//! cause of the error. Only the error's code and a few of its words are matched, since compilers reword the rest.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const PRELUDE: &str = "
    #![allow(unused)]
    #![deny(unused_must_use)]
    use std::{future::ready, pin::pin, rc::Rc, time::Duration};
    use paceline::{*, sim::*};
    const RATE: Rate = Rate::per_second(1);
    fn send(_: impl Send) {}
";

/// The folder that holds a build of the core.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile-fail");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package=paceline", "--features=sim", "--target-dir"]).arg(&target);
    assert!(cargo.env_remove("RUSTFLAGS").status().unwrap().success());
    target.join("debug")
});

/// The errors, if `body` does not compile. It goes as far as machine code, where constants are checked.
fn compile(name: &str, body: &str) -> Result<(), String> {
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=obj", "--error-format=short"])
        .args(["--crate-name", name, "--out-dir"])
        .arg(&*BUILT)
        .arg(format!("--extern=paceline={}", BUILT.join("libpaceline.rlib").display()))
        .arg(format!("-Ldependency={}", BUILT.join("deps").display()))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    write!(rustc.stdin.take().unwrap(), "{PRELUDE} pub fn case(clock: SimClock) {{ {body} }}").unwrap();
    let output = rustc.wait_with_output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

macro_rules! refused {
    ($($name:ident: $program:literal, wrong $wrong:literal, right $right:literal, says $words:expr;)*) => {$(
        #[test]
        fn $name() {
            let fill = |blank| compile(stringify!($name), &$program.replace("___", blank));
            assert_eq!(fill($right), Ok(()));
            let errors = fill($wrong).expect_err("it compiles");
            assert!($words.iter().all(|words| errors.contains(words)), "{errors}");
        }
    )*};
}

refused! {
    an_inline_limit_of_zero: "_ = (0..9).parallel_map(Inline::<___>::new(), ready);",
        wrong "0", right "1", says ["E0080", "the limit is 0"];
    an_inline_limit_of_zero_by_default: "_ = Inline::<___>::default();",
        wrong "0", right "1", says ["E0080", "the limit is 0"];
    an_inline_limit_that_skips_the_check: "let limit: Inline<1> = ___;",
        wrong "Inline {}", right "Inline::new()", says ["E0639"];
    an_inline_window_below_the_limit: "_ = (0..9).parallel_map_ordered(Inline::<4, ___>::new(), ready);",
        wrong "3", right "4", says ["E0080", "the window must be at least the limit"];
    an_inline_reorder_buffer_with_no_room: "_ = InlineReorderBuffer::<u8, ___>::new();",
        wrong "0", right "1", says ["E0080", "the window is 0"];
    an_inline_key_table_with_no_room: "_ = InlineKeyedBuckets::<u8, _, ___>::new(|_| Quota::new(RATE, 1), clock);",
        wrong "0", right "1", says ["E0080", "at least 1 key"];
    a_static_pool_with_no_slots: "static POOL: Pool = Pool::new(___);",
        wrong "0", right "1", says ["E0080", "the limit is 0"];
    a_constant_rate_of_zero: "const NONE: Rate = Rate::per_second(___);",
        wrong "0", right "1", says ["E0080", "the rate is 0"];
    a_constant_burst_of_zero: "const NONE: BucketState = BucketState::new(RATE, ___);",
        wrong "0", right "1", says ["E0080", "the burst is 0"];

    a_limit_of_another_type: "_ = (0..9).parallel_map(___, ready);",
        wrong "2.5", right "2", says ["E0277", "is not a limit for a map"];
    a_clock_of_another_type: "_ = DynClock::new(___);",
        wrong "Duration::ZERO", right "clock", says ["E0277", "Clock"];
    a_failing_map_whose_jobs_cannot_fail: "_ = (0..9).try_parallel_map(2, |id| ready(___));",
        wrong "id", right "Ok::<_, ()>(id)", says ["E0271", "Result"];
    too_few_costs_for_the_limits: "_ = MultiLimiter::new([Rule::window(RATE), Rule::window(RATE)], clock).acquire(___);",
        wrong "[1]", right "[1, 1]", says ["E0308"];
    a_storage_from_another_crate: "#[derive(Clone)] struct Mine; ___",
        wrong "impl Storage for Mine {}", right "", says ["E0277", "Sealed"];
    a_lock_that_does_not_promise_to_exclude: "struct Mine; ___",
        wrong "impl Lock for Mine {}", right "", says ["E0277", "Mine"];

    a_local_pool_in_a_static: "static POOL: Pool<___> = Pool::with_lock(1);",
        wrong "LocalLock", right "CriticalSectionLock", says ["E0277", "shared between threads"];
    a_local_limiter_on_another_thread: "send(&TokenBucket::<_, ___>::with_lock(RATE, 1, clock));",
        wrong "LocalLock", right "DefaultLock", says ["E0277", "shared between threads"];
    a_map_of_local_jobs_on_another_thread: "send((0..9).parallel_map(2, |id| ready(___::new(id))));",
        wrong "Rc", right "Box", says ["E0277", "sent between threads"];

    a_permit_that_outlives_its_pool: "let pool = Pool::new(1); let permit = pool.try_acquire(1); ___",
        wrong "drop(pool);", right "drop(permit); drop(pool);", says ["E0505"];
    a_waiter_that_outlives_its_pool: "let pool = Pool::new(1); let waiter = Box::pin(pool.idle()); ___",
        wrong "drop(pool);", right "drop(waiter); drop(pool);", says ["E0505"];
    a_waiter_that_outlives_its_limiter: "let bucket = TokenBucket::new(RATE, 1, clock); let waiter = bucket.acquire(1); ___",
        wrong "drop(bucket);", right "drop(waiter); drop(bucket);", says ["E0505"];
    a_waiter_that_moves_while_pinned: "let pool = Pool::new(1); let waiter = pin!(pool.acquire(1)); ___",
        wrong "_ = waiter.get_mut();", right "_ = waiter.as_ref();", says ["E0277", "unpinned"];
    an_inline_job_that_moves_while_pinned: "_ = pin!((0..9).parallel_map(___, |_| async {})).get_mut();",
        wrong "Inline::<2>::new()", right "2", says ["E0277", "unpinned"];
    a_map_that_is_never_polled: "___ (0..9).parallel_map(2, ready);",
        wrong "", right "_ =", says ["unused", "ParallelMap"];
    a_permit_that_is_dropped_at_once: "let pool = Pool::new(1); ___ pool.try_acquire(1).unwrap();",
        wrong "", right "let _held =", says ["unused", "Permit"];
}

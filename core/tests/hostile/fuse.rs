//! Runs a scenario once for each call that it makes into the caller's code, with a panic in that call.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

/// A place where the library calls the caller's code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Source,
    Closure,
    Job,
    Destructor,
    WakerClone,
    WakerWake,
    WakerDrop,
}

type Hook = Rc<dyn Fn(Call)>;

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
    /// How often each `Tracked` has been dropped.
    static DROPS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

/// Says that the caller's code is running, and lets the hook misbehave.
pub fn enter(call: Call) {
    if let Some(hook) = HOOK.with_borrow(Clone::clone) {
        hook(call);
    }
}

/// Runs `scenario` with `hook` inside each of its calls, and checks that every `Tracked` is dropped exactly once.
pub fn with_hook(hook: impl Fn(Call) + 'static, scenario: impl FnOnce()) {
    HOOK.set(Some(Rc::new(hook)));
    scenario();
    HOOK.set(None);
    let drops = DROPS.take();
    assert!(drops.iter().all(|&drops| drops == 1), "drops of each value: {drops:?}");
}

/// The scenario must make each of these `kinds` of call, and must catch the panics with [`survives`].
pub fn panic_in_each(kinds: &[Call], scenario: impl Fn()) {
    let mut tried = Vec::new();
    loop {
        let (passed, blown) = (Cell::new(0), Rc::new(Cell::new(None)));
        let (target, armed, noted) = (tried.len(), kinds.to_vec(), blown.clone());
        let hook = move |call| {
            if armed.contains(&call) && passed.replace(passed.get() + 1) == target {
                noted.set(Some(call));
                resume_unwind(Box::new(call));
            }
        };
        let passed = catch_unwind(AssertUnwindSafe(|| with_hook(hook, &scenario))).is_ok();
        HOOK.set(None);
        assert!(passed, "after a panic in call {target}, which is {:?}", blown.get());
        let Some(call) = blown.get() else { break };
        tried.push(call);
    }
    assert!(kinds.iter().all(|call| tried.contains(call)), "the scenario made only {tried:?}");
}

/// What `step` returns, unless the fuse blows in it. Any other panic carries on.
pub fn survives<T>(step: impl FnOnce() -> T) -> Option<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(value) => Some(value),
        Err(panic) if panic.is::<Call>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

/// A value whose drops are counted. It is on the heap, so that AddressSanitizer sees a use after one.
pub struct Tracked(Box<usize>);

impl Tracked {
    pub fn new() -> Self {
        DROPS.with_borrow_mut(|drops| {
            drops.push(0);
            Self(Box::new(drops.len() - 1))
        })
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        DROPS.with_borrow_mut(|drops| drops[*self.0] += 1);
        enter(Call::Destructor);
    }
}

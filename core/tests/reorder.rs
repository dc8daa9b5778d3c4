//! The public reorder buffer.

use std::collections::HashMap;

use paceline::InsertErrorKind::{BeyondWindow, Duplicate, Passed};
use paceline::{InlineReorderBuffer, InsertError, LimitError, ReorderBuffer};

macro_rules! check_against_a_hash_map {
    ($buffer:expr, $seed:expr) => {{
        let mut rng = fastrand::Rng::with_seed($seed);
        let mut next = rng.choice([0, 1 << 63, u64::MAX - 20]).unwrap();
        let (mut buffer, mut model) = ($buffer.starting_at(next), HashMap::new());
        for value in 0..300 {
            let (ahead, action) = (rng.i64(-2..7), rng.u8(..10));
            let sequence = next.wrapping_add_signed(ahead);
            if action < 6 {
                let refusal = match ahead {
                    ..0 => Some(Passed),
                    5.. => Some(BeyondWindow),
                    _ => (*model.entry(sequence).or_insert(value) != value).then_some(Duplicate),
                };
                assert_eq!(
                    buffer.insert(sequence, value).err(),
                    refusal.map(|kind| InsertError { kind, sequence, value })
                );
            } else {
                let (skip, due) = (action == 9, model.remove(&next));
                assert_eq!(if skip { buffer.skip() } else { buffer.pop() }, due);
                next = next.wrapping_add((skip || due.is_some()).into());
            }
            assert_eq!(
                (buffer.next_sequence(), buffer.len(), buffer.is_empty()),
                (next, model.len(), model.is_empty())
            );
        }
    }};
}

#[test]
fn both_kinds_match_a_plain_model() {
    for seed in 0..100 {
        check_against_a_hash_map!(ReorderBuffer::new(5), seed);
        check_against_a_hash_map!(InlineReorderBuffer::<_, 5>::default(), seed);
    }
}

#[test]
fn a_zero_window_is_refused() {
    assert_eq!(ReorderBuffer::<()>::try_new(0).err(), Some(LimitError::ZeroWindow));
    assert!(ReorderBuffer::<()>::try_new(1).is_ok());
    assert!(std::panic::catch_unwind(|| ReorderBuffer::<()>::new(0)).is_err());
}

#[test]
fn a_refusal_names_the_number_and_the_cure() {
    let message = ReorderBuffer::new(2).insert(7, ()).unwrap_err().to_string();
    assert_eq!(message, "sequence number 7 is beyond the window: pop or skip first, or widen the window");
}

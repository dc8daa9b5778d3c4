//! The written form of a `Rate`, against a reader that works in 128 bits.

use std::time::Duration;

use paceline::{Rate, RateError};

use crate::dice::{Dice, SECOND};

const UNITS: [(&str, u64); 7] = [
    ("ns", 1),
    ("us µs", 1_000),
    ("ms", 1_000_000),
    ("s sec second seconds", SECOND),
    ("min m minute minutes", 60 * SECOND),
    ("h hr hour hours", 3_600 * SECOND),
    ("d day days", 86_400 * SECOND),
];

fn number(digits: &str) -> Option<u128> {
    let next = |sum: u128, digit: char| Some(sum.saturating_mul(10).saturating_add(digit.to_digit(10)?.into()));
    digits.chars().try_fold(0, next).filter(|_| !digits.is_empty())
}

fn read(text: &str) -> Result<Rate, RateError> {
    let (tokens, period) = text.split_once('/').ok_or(RateError::MissingPeriod)?;
    let tokens = number(tokens.trim().strip_prefix('+').unwrap_or(tokens.trim()));
    let tokens = tokens.and_then(|tokens| u64::try_from(tokens).ok()).ok_or(RateError::BadTokens)?;
    let mut spellings = UNITS.iter().flat_map(|&(names, nanos)| names.split(' ').map(move |name| (name, nanos)));
    let nanos = spellings.find_map(|(name, nanos)| match period.trim().strip_suffix(name)?.trim_end() {
        "" => Some(nanos),
        count => number(count)?.saturating_mul(nanos.into()).try_into().ok(),
    });
    Rate::try_new(tokens, Duration::from_nanos(nanos.ok_or(RateError::BadPeriod)?))
}

/// A well-formed rate, often with a few characters put in or taken out.
fn write(dice: &mut Dice) -> String {
    let (names, nanos) = dice.among(&UNITS);
    let unit = dice.among(&Vec::from_iter(names.split(' ')));
    let count = match dice.pick(0..=3u8) {
        0 => String::new(),
        1 => (u128::from(u64::MAX / nanos) + 1).to_string(),
        _ => dice.wide(u64::MAX / nanos).to_string(),
    };
    let mut text = Vec::from_iter(format!("{}/{count}{unit}", dice.wide(u64::MAX)).chars());
    while dice.one_in(2) {
        let at = dice.below(text.len() + 1);
        match dice.pick(0..=3u8) {
            0 if at < text.len() => drop(text.remove(at)),
            1 => text.insert(at, char::from_u32(dice.wide(0x1_ffff) as u32).unwrap_or('\u{a0}')),
            _ => text.insert(at, dice.among(&[' ', '0', '9', '/', '.', '-', '+', 's', 'm', 'µ', '\n', '٣'])),
        }
    }
    String::from_iter(text)
}

pub fn check(dice: &mut Dice) {
    let text = write(dice);
    let parsed = text.parse::<Rate>();
    assert_eq!(parsed, read(&text), "{text:?}");
    if let Ok(rate) = parsed {
        assert_eq!(rate.to_string().parse(), parsed, "{text:?}");
        assert_eq!(Rate::new(rate.tokens(), rate.period()), rate, "{text:?}");
    }
}

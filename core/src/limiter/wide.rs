//! Arithmetic on numbers wider than a microcontroller's registers, where each operation must be linked only once.

/// The whole product.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) const fn product(a: u64, b: u64) -> u128 {
    // Rates and costs mostly fit in 32 bits, and a Cortex-M0 then multiplies once in place of four times.
    if cfg!(any(target_os = "none", test)) && (a | b) >> 32 == 0 { (a * b) as u128 } else { a as u128 * b as u128 }
}

/// Adds `a` times `b`, saturating.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn add_product(total: &mut u128, a: u64, b: u64) {
    *total = total.saturating_add(product(a, b));
}

/// Subtracts `a` times `b`, saturating.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn sub_product(total: &mut u128, a: u64, b: u64) {
    *total = total.saturating_sub(product(a, b));
}

/// The time `span` after `time`, saturating.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn later(time: u64, span: u64) -> u64 {
    time.saturating_add(span)
}

/// The quotient rounded down, or `u64::MAX` if that is too large or `divisor` is zero.
#[inline]
pub(super) fn quotient(dividend: u128, divisor: u64) -> u64 {
    if (dividend >> 64) as u64 >= divisor {
        u64::MAX
    } else if divisor == 1 {
        dividend as u64
    } else if let (Ok(dividend), Ok(divisor)) = (usize::try_from(dividend), usize::try_from(divisor)) {
        (dividend / divisor) as u64
    } else if cfg!(target_pointer_width = "64") {
        (dividend / u128::from(divisor)) as u64
    } else {
        long_division(dividend, divisor)
    }
}

/// The quotient rounded up, or `u64::MAX` if that is too large. Zero needs no divisor.
#[inline]
pub(super) fn quotient_up(dividend: u128, divisor: u64) -> u64 {
    dividend.checked_sub(1).map_or(0, |less| quotient(less, divisor).saturating_add(1))
}

/// One bit a step, since the compiler's routines each take about a kilobyte of flash. The quotient must fit.
fn long_division(dividend: u128, divisor: u64) -> u64 {
    let (mut rest, mut bits) = ((dividend >> 64) as u64, dividend as u64);
    let mut steps = 64;
    // A byte at a time, for as long as the quotient's bits are zero.
    while steps > 0 && rest >> 56 == 0 && rest << 8 | bits >> 56 < divisor {
        (rest, bits, steps) = (rest << 8 | bits >> 56, bits << 8, steps - 8);
    }
    for _ in 0..steps {
        let carried = rest >> 63 == 1;
        rest = rest << 1 | bits >> 63;
        bits <<= 1;
        if carried || rest >= divisor {
            rest = rest.wrapping_sub(divisor);
            bits |= 1;
        }
    }
    bits
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_firmwares_product_agrees_with_the_compiler() {
        let edges = [0, 3, u32::MAX.into(), 1 << 32, u64::MAX];
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            assert_eq!(super::product(a, b), u128::from(a) * u128::from(b));
        }
    }

    #[test]
    fn long_division_agrees_with_the_compiler() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let divisor = (rng.u64(..) >> rng.u32(..64)).max(1);
            let quotient = rng.u64(..) >> rng.u32(..64);
            let dividend = super::product(quotient, divisor) + u128::from(rng.u64(..divisor));
            assert_eq!(super::long_division(dividend, divisor), quotient);
        }
    }
}

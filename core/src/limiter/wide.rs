//! Arithmetic in 128 bits that stays small on a 32-bit target.

/// The whole product.
#[cfg_attr(target_pointer_width = "64", inline)]
#[cfg_attr(not(target_pointer_width = "64"), inline(never))]
pub(super) const fn product(a: u64, b: u64) -> u128 {
    a as u128 * b as u128
}

/// The quotient rounded down, or `u64::MAX` if that is too large or `divisor` is zero.
#[inline]
pub(super) fn quotient(dividend: u128, divisor: u64) -> u64 {
    if (dividend >> 64) as u64 >= divisor {
        u64::MAX
    } else if divisor == 1 {
        dividend as u64
    } else if cfg!(target_pointer_width = "64") {
        u64::try_from(dividend).map_or_else(|_| (dividend / u128::from(divisor)) as u64, |narrow| narrow / divisor)
    } else {
        long_division(dividend, divisor)
    }
}

/// One bit a step, since the compiler's routine takes over a kilobyte of flash. The quotient must fit.
fn long_division(dividend: u128, divisor: u64) -> u64 {
    let (mut rest, mut bits) = ((dividend >> 64) as u64, dividend as u64);
    for _ in 0..64 {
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

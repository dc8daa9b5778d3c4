use core::hash::BuildHasher;
use std::hash::RandomState;

use siphasher::sip::SipHasher13;

/// The hash function of the standard library's maps, from a crate whose version is quicker on short keys.
pub struct KeyHasher(u64, u64);

impl KeyHasher {
    /// A secret key, drawn from the one that the standard library has from the operating system.
    pub(super) fn random() -> Self {
        let secret = RandomState::new();
        Self(secret.hash_one(0), secret.hash_one(1))
    }
}

impl BuildHasher for KeyHasher {
    type Hasher = SipHasher13;

    #[inline]
    fn build_hasher(&self) -> SipHasher13 {
        SipHasher13::new_with_keys(self.0, self.1)
    }
}

crate::debug::debug_by_name!([] KeyHasher);

#[cfg(test)]
mod tests {
    use super::{BuildHasher, KeyHasher};

    #[test]
    fn each_table_has_a_secret_of_its_own() {
        assert_ne!(KeyHasher::random().hash_one("key"), KeyHasher::random().hash_one("key"));
    }
}

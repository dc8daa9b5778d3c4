//! The ways in which jobs wake.

use crate::prelude::*;

pub fn run() {
    let mut table = Table::new("Heap map by how jobs wake, an item");
    for limit in [8, 256, 4096] {
        both_orders!(table, "ready at once", limit, |map| sample(ITEMS, 0, async |_| drain(map!(ids(ITEMS), ready))
            .await));
    }
    for limit in [8, 256, 4096] {
        both_orders!(table, "wakes itself once", limit, |map| {
            sample(ITEMS, 0, async |_| drain(map!(ids(ITEMS), yield_once)).await)
        });
    }
    for (batch, limit) in [32, 1].into_iter().flat_map(|batch| [8, 256, 4096].map(|limit| (batch, limit))) {
        both_orders!(table, format!("parks, {batch} woken at a time"), limit, |map| {
            sample(ITEMS, batch, async |yard| drain(map!(ids(ITEMS), |id| yard.job(id))).await)
        });
    }
}

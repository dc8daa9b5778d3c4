//! Extremes of limit, length and size.

use futures_util::FutureExt;

use crate::prelude::*;

pub fn run() {
    let mut table = Table::new("Heap map by shape, an item");
    for (limit, items) in [(1, ITEMS), (100_000, 3 * ITEMS)] {
        both_orders!(table, "parks", limit, |map| {
            sample(items, 5, async |yard| drain(map!(ids(items), |id| yard.job(id))).await)
        });
    }
    both_orders!(table, "wakes itself 5 times", 50, |map| {
        let job = |id| async move {
            for _ in 0..5 {
                yield_once(()).await;
            }
            id
        };
        sample(ITEMS / 5, 0, async |_| drain(map!(ids(ITEMS / 5), job)).await)
    });
    crate::versus!(table, "10 million items, unordered, limit 100", unordered, 100, |map| {
        sample(10_000_000, 0, async |_| drain(map!(ids(10_000_000), yield_once)).await)
    });

    macro_rules! three_item_maps {
        ($map:ident, $job:expr) => {
            sample(30_000, 3, async |#[allow(unused)] yard| {
                let mut count = 0;
                for first in (0..30_000).step_by(3) {
                    count += drain($map!(ids(3), |id| $job(yard, first + id))).await;
                }
                count
            })
        };
    }
    both_orders!(table, "3-item maps, ready", 4, |map| three_item_maps!(map, |_, id| ready(id)));
    both_orders!(table, "3-item maps, parks", 4, |map| three_item_maps!(map, crate::Yard::job));
    both_orders!(table, "3-item maps, parks", 1000, |map| three_item_maps!(map, crate::Yard::job));

    let items = ITEMS / 10;
    both_orders!(table, "4 KB futures, parks", 50, |map| {
        sample(items, 5, async |yard| {
            let job = |id| async move {
                let buffer = [id; 512];
                yard.job(black_box(&buffer)[0]).await;
                black_box(&buffer)[1]
            };
            drain(map!(ids(items), job)).await
        })
    });
    for batch in [1, 5] {
        both_orders!(table, format!("4 KB results, parks, {batch} woken at a time"), 50, |map| {
            sample(items, batch, async |yard| drain(map!(ids(items), |id| yard.job(id).map(|id| [id; 512]))).await)
        });
    }
}

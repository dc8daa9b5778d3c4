//! Where the callers of different keys meet, so that those which are due together share one call to the server.

use std::sync::{Arc, Mutex, Weak};
use std::task::Poll;

use crate::lock;

/// The most keys in one call. More would save little, and leave the client idle while the server works.
const FULL: usize = 32;

/// The first to come owns what gathers, so nothing stays behind should its runtime shut down.
#[derive(Debug)]
pub(crate) struct Outbox<T>(Mutex<Weak<Mutex<Vec<T>>>>);

impl<T> Outbox<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Adds `item`, and returns the items that it falls to this task to send: none, or some that include its own.
    ///
    /// Nobody waits for a timer or for another call. The first to come lets the other runnable tasks run once, and then
    /// takes what has gathered, unless another has filled the outbox and taken that.
    pub(crate) async fn post(&self, item: T) -> Vec<T> {
        let gathered = {
            let mut open = lock(&self.0);
            if let Some(gathered) = open.upgrade() {
                let mut items = lock(&gathered);
                if !items.is_empty() {
                    items.push(item);
                    return if items.len() == FULL { std::mem::take(&mut items) } else { Vec::new() };
                }
            }
            let gathered = Arc::new(Mutex::new(vec![item]));
            *open = Arc::downgrade(&gathered);
            gathered
        };
        let_others_run().await;
        std::mem::take(&mut lock(&gathered))
    }
}

async fn let_others_run() {
    let mut yielded = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    #[test]
    fn each_item_is_sent_once_by_the_first_to_come_or_the_one_that_fills_the_outbox() {
        let outbox = Outbox::new();
        let mut expected = vec![vec![]; 35];
        (expected[31], expected[32]) = ((0..32).collect(), vec![32, 33, 34]);
        assert_eq!(smol::block_on(join_all((0..35).map(|item| outbox.post(item)))), expected);
        assert_eq!(smol::block_on(outbox.post(35)), [35]);
    }

    #[test]
    fn what_has_gathered_is_dropped_with_the_first_to_come() {
        let (outbox, item) = (Outbox::new(), Arc::new(()));
        let mut first = Box::pin(outbox.post(item.clone()));
        assert_eq!((&mut first).now_or_never(), None);
        assert_eq!(outbox.post(item.clone()).now_or_never(), Some(vec![]));
        drop(first);
        assert_eq!(Arc::strong_count(&item), 1);
        assert_eq!(smol::block_on(outbox.post(item)).len(), 1);
    }
}

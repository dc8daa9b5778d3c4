//! Reading a file or a pipe beside running jobs.

use std::thread;

use futures_util::{Stream, stream};
use tokio::sync::mpsc;

/// The items of an iterator that may block, read a few ahead on a thread of their own.
///
/// A map pulls a plain iterator on the task that polls its jobs, so a slow read would stall them all. The thread is
/// not one of tokio's, because a runtime waits for those before the program can exit.
pub fn stream<T: Send + 'static>(mut items: impl Iterator<Item = T> + Send + 'static) -> impl Stream<Item = T> {
    let (sender, mut receiver) = mpsc::channel(16);
    thread::spawn(move || items.try_for_each(|item| sender.blocking_send(item)));
    stream::poll_fn(move |cx| receiver.poll_recv(cx))
}

use core::future::poll_fn;
use core::pin::pin;

/// Awaits `future`, and gives its output with the number of times that it was polled.
pub async fn count_polls<F: Future>(future: F) -> (F::Output, u32) {
    let (mut future, mut polls) = (pin!(future), 0);
    let output = poll_fn(|cx| {
        polls += 1;
        future.as_mut().poll(cx)
    })
    .await;
    (output, polls)
}

//! Takes one key's ask to the server, in a call that it shares with other keys where it can.

use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;
use paceline::{Clock, Instant};

use crate::ServerError;
use crate::caller::LEAST_PAUSE;
use crate::instance::Instance;
use crate::script::{Ask, Call, Reply};
use crate::server::strange_reply;

/// The most of a round trip that a bucket makes up for.
const MOST_TRIP_SLACK: Duration = Duration::from_millis(20);

/// What a call brought for one key.
#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) reply: Reply,
    /// The number of the call.
    pub(crate) serial: u64,
    /// No later than the server's decision.
    pub(crate) sent: Instant,
}

/// An ask in the outbox, and the way back to its caller.
pub(crate) type Parcel = (Arc<Ask>, oneshot::Sender<Result<Response, ServerError>>);

pub(crate) async fn dispatch(instance: &Instance, ask: &Arc<Ask>) -> Result<Response, ServerError> {
    if instance.active_keys() > 1 && instance.server.takes_many_keys() {
        let (caller, response) = oneshot::channel();
        let parcels = instance.outbox.post((ask.clone(), caller)).await;
        if !parcels.is_empty() {
            deliver(instance, parcels).await;
        }
        // There is no word if this key alone failed, or if the task that took the parcel was dropped.
        if let Ok(outcome) = response.await {
            return outcome;
        }
    }
    call(instance, &[ask]).await?.next().flatten().ok_or_else(strange_reply)
}

async fn deliver(instance: &Instance, parcels: Vec<Parcel>) {
    let (asks, callers): (Vec<_>, Vec<_>) = parcels.into_iter().unzip();
    match call(instance, &Vec::from_iter(asks.iter().map(Arc::as_ref))).await {
        Ok(responses) => {
            let answered =
                callers.into_iter().zip(responses).filter_map(|(caller, response)| Some((caller, response?)));
            answered.for_each(|(caller, response)| drop(caller.send(Ok(response))));
        }
        Err(error) => callers.into_iter().for_each(|caller| drop(caller.send(Err(error.clone())))),
    }
}

/// A response for each ask, or `None` where its key failed.
async fn call(
    instance: &Instance,
    asks: &[&Ask],
) -> Result<impl Iterator<Item = Option<Response>> + use<>, ServerError> {
    let Instance { rule, server, id, .. } = instance;
    let slack = server.clock.slack() + LEAST_PAUSE + server.round_trip().min(MOST_TRIP_SLACK);
    let serial = instance.next_serial();
    // Boxed, as this future is large, and most tasks never get here.
    let (replies, sent) = Box::pin(server.call(&Call { rule: *rule, instance: id, serial, slack, asks })).await?;
    Ok(replies.into_iter().map(move |reply| Some(Response { reply: reply?, serial, sent })))
}

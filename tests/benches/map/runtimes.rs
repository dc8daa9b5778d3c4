//! Real executors, timers, sockets and threads.

use std::cell::RefCell;
use std::sync::mpsc;
use std::time::Duration;

use paceline::sim::Sim;
use paceline_smol::SmolClock;
use paceline_tests::bench::{Sample, time};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::prelude::*;

/// Times `work`, which counts its `items`, as a task.
fn on_tokio(runtime: &Runtime, items: usize, work: impl Future<Output = usize> + Send + 'static) -> Sample {
    time(items as u64, || assert_eq!(runtime.block_on(runtime.spawn(work)).unwrap(), items))
}

async fn tokio_yield(id: usize) -> usize {
    tokio::task::yield_now().await;
    id
}

pub fn run() {
    let mut table = Table::new("Heap map on runtimes, an item");
    let one_thread = Builder::new_current_thread().enable_all().build().unwrap();
    let threads = Builder::new_multi_thread().enable_all().build().unwrap();
    let items = ITEMS / 2;
    let nap = Duration::from_millis(1);

    for (name, runtime) in [("tokio, 1 thread", &one_thread), ("tokio, every core", &threads)] {
        both_orders!(table, format!("{name}, yield_now"), 200, |map| {
            on_tokio(runtime, items, drain(map!(ids(items), tokio_yield)))
        });
        crate::versus!(table, format!("{name}, 1 ms timers, limit 20,000"), unordered, 20_000, |map| {
            on_tokio(runtime, items, drain(map!(ids(items), move |_| async move { tokio::time::sleep(nap).await })))
        });
    }
    both_orders!(table, "smol, yield_now", 200, |map| {
        time(items as u64, || smol::block_on(drain(map!(ids(items), |_| smol::future::yield_now()))))
    });
    crate::versus!(table, "smol, 1 ms timers, limit 20,000", unordered, 20_000, |map| {
        time(items as u64, || smol::block_on(drain(map!(ids(items), |_| async { SmolClock::new().sleep(nap).await }))))
    });
    crate::versus!(table, "simulator, timers, limit 200", unordered, 200, |map| {
        let sim = Sim::new();
        let clock = sim.clock();
        time(items as u64, || sim.run(drain(map!(ids(items), |id| clock.sleep(nap * (1 + id as u32 % 7))))).unwrap())
    });

    let (requests, inbox) = mpsc::channel::<oneshot::Sender<()>>();
    std::thread::spawn(move || inbox.into_iter().for_each(|reply| _ = reply.send(())));
    crate::versus!(table, "woken from another thread, limit 1,000", unordered, 1_000, |map| {
        let requests = requests.clone();
        let ask = move |_| {
            let (reply, answer) = oneshot::channel();
            requests.send(reply).unwrap();
            answer
        };
        on_tokio(&one_thread, items, drain(map!(ids(items), ask)))
    });

    let sockets = &RefCell::new(one_thread.block_on(echoing_sockets(50)));
    crate::versus!(table, "loopback round trips, limit 50", unordered, 50, |map| {
        let ping = |_| async move {
            let mut socket = sockets.borrow_mut().pop().unwrap();
            socket.write_u8(1).await.unwrap();
            socket.read_u8().await.unwrap();
            sockets.borrow_mut().push(socket);
        };
        time(2_000, || one_thread.block_on(drain(map!(ids(2_000), ping))))
    });
}

async fn echoing_sockets(count: usize) -> Vec<TcpStream> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut sockets = Vec::new();
    for _ in 0..count {
        sockets.push(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
        let (mut reader, mut writer) = listener.accept().await.unwrap().0.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut reader, &mut writer).await });
    }
    sockets
}

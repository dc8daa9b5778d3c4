use futures_util::FutureExt;
use paceline::sim::Sim;
use paceline::{AcquireError, MultiLimiter, Rate, Rule};

use crate::{frozen, ms, not_yet};

#[test]
fn nothing_is_taken_from_one_limit_while_waiting_for_another() {
    let sim = Sim::new();
    let rules = [Rule::window(Rate::per_minute(3)), Rule::bucket(Rate::per_second(100), 1000)];
    let limiter = MultiLimiter::new(rules, sim.clock());
    assert_eq!(limiter.try_acquire([1, 1000]), Ok(()));
    assert_eq!(limiter.try_acquire([1, 500]), not_yet(5000));
    let too_large = AcquireError::TooLarge { asked: 1001, most: 1000 };
    assert_eq!(limiter.acquire([1, 1001]).now_or_never(), Some(Err(too_large)));

    let waiting = frozen(limiter.acquire([1, 500]));
    sim.run_for(ms(4000));
    assert_eq!(limiter.available(), [2, 400]);
    assert_eq!((sim.run(waiting), sim.elapsed(), limiter.available()), (Ok(Ok(())), ms(5000), [1, 0]));
}

#[test]
fn ten_a_second_and_five_hundred_a_minute() {
    let sim = Sim::new();
    let rules = [Rule::window(Rate::per_second(10)), Rule::window(Rate::per_minute(500))];
    let limiter = MultiLimiter::new(rules, sim.clock());
    let seconds: Vec<_> = (0..511).map(|_| sim.run(limiter.acquire([1, 1])).map(|_| sim.elapsed().as_secs())).collect();
    assert_eq!([9, 10, 499, 500, 510].map(|call| seconds[call]), [0, 1, 49, 60, 61].map(Ok));
}

#[test]
fn a_call_in_flight_holds_its_windows_and_not_its_buckets() {
    let sim = Sim::new();
    let rules = [Rule::window(Rate::per_second(2)), Rule::bucket(Rate::per_second(5), 5)];
    let limiter = MultiLimiter::new(rules, sim.clock());
    let call = limiter.try_begin([1, 5]).unwrap();
    sim.run_for(ms(3000));
    drop(call);
    assert_eq!((limiter.available(), limiter.try_acquire([2, 0])), ([1, 5], not_yet(1000)));
}

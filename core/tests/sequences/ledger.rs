//! What a bucket and a strict window allow, worked out in the plainest way. Times are nanoseconds.

use paceline::Rate;

pub const NEVER: u64 = u64::MAX;

#[derive(Clone, Debug)]
pub enum Ledger {
    Bucket(Bucket),
    Window(Window),
}

/// The balance is `parts / per_token` tokens, and a nanosecond adds `per_nano` parts.
#[derive(Clone, Debug)]
pub struct Bucket {
    parts: i128,
    per_token: i128,
    per_nano: i128,
    burst: u64,
    /// The nanoseconds of earnings that fit beyond the burst.
    slack: u64,
}

#[derive(Clone, Debug)]
pub struct Window {
    limit: u64,
    period: u64,
    /// Tokens, oldest first, and how much longer they count.
    counted: Vec<(u64, u64)>,
    held: u64,
}

fn period_of(rate: Rate) -> u64 {
    rate.period().as_nanos().try_into().unwrap_or(NEVER)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Bucket {
    fn new(rate: Rate, burst: u64) -> Self {
        let (tokens, period) = if period_of(rate) == NEVER { (0, 1) } else { (rate.tokens(), period_of(rate)) };
        let [per_nano, per_token] = [tokens, period].map(|whole| i128::from(whole / gcd(tokens, period)));
        Self { parts: i128::from(burst) * per_token, per_token, per_nano, burst, slack: 0 }
    }

    fn parts_in(&self, tokens: u64) -> i128 {
        i128::from(tokens) * self.per_token
    }

    fn add(&mut self, parts: i128) {
        self.parts = (self.parts + parts).min(self.parts_in(self.burst) + self.per_nano * i128::from(self.slack));
    }

    pub fn drain(&mut self) {
        self.parts = self.parts.min(0);
    }

    pub fn set_burst(&mut self, burst: u64) {
        (self.burst, self.parts) = (burst, self.parts.min(self.parts_in(burst)));
    }

    /// The balance is rounded down to a whole part.
    pub fn set_rate(&mut self, rate: Rate) {
        let new = Self::new(rate, self.burst);
        let (tokens, rest) = (self.parts.div_euclid(self.per_token), self.parts.rem_euclid(self.per_token));
        *self = Self { parts: new.parts.min(tokens * new.per_token + rest * new.per_token / self.per_token), ..new };
    }
}

impl Window {
    fn in_use(&self) -> u64 {
        self.held + self.counted.iter().map(|(tokens, _)| tokens).sum::<u64>()
    }
}

impl Ledger {
    pub fn bucket(rate: Rate, burst: u64) -> Self {
        Self::Bucket(Bucket::new(rate, burst))
    }

    pub fn window(rate: Rate) -> Self {
        Self::Window(Window { limit: rate.tokens(), period: period_of(rate), counted: Vec::new(), held: 0 })
    }

    pub fn as_bucket(&mut self) -> &mut Bucket {
        let Self::Bucket(bucket) = self else { panic!("not a bucket") };
        bucket
    }

    /// The largest cost that can fit.
    pub fn most(&self) -> u64 {
        match self {
            Self::Bucket(bucket) => bucket.burst,
            Self::Window(window) => window.limit,
        }
    }

    pub fn available(&self) -> u64 {
        match self {
            Self::Bucket(bucket) => (bucket.parts / bucket.per_token).clamp(0, bucket.burst.into()) as u64,
            Self::Window(window) => window.limit.saturating_sub(window.in_use()),
        }
    }

    /// Lets `span` pass. A bucket may overfill by what it earns in `slack`.
    pub fn pass(&mut self, span: u64, slack: u64) {
        match self {
            Self::Bucket(bucket) => {
                bucket.slack = slack;
                bucket.add(bucket.per_nano * i128::from(span));
            }
            Self::Window(window) => {
                window.counted.retain(|&(_, left)| left > span);
                window.counted.iter_mut().filter(|(_, left)| *left != NEVER).for_each(|(_, left)| *left -= span);
            }
        }
    }

    /// How long until `cost` is free, if nothing else happens.
    pub fn wait_for(&self, cost: u64) -> u64 {
        match self {
            Self::Bucket(bucket) => match u128::try_from(bucket.parts_in(cost) - bucket.parts) {
                Ok(0) | Err(_) => 0,
                Ok(_) if bucket.per_nano == 0 => NEVER,
                Ok(short) => short.div_ceil(bucket.per_nano as u128).try_into().unwrap_or(NEVER),
            },
            Self::Window(window) => {
                let (mut wanted, mut wait, mut counted) = (window.in_use() + cost, 0, window.counted.iter());
                while wanted > window.limit {
                    let Some(&(tokens, left)) = counted.next() else { return NEVER };
                    (wanted, wait) = (wanted - tokens, left);
                }
                wait
            }
        }
    }

    /// Takes `cost` whether or not it is free. A window counts tokens that are `held` until they are released.
    pub fn take(&mut self, cost: u64, held: bool) {
        match self {
            Self::Bucket(bucket) => bucket.parts -= bucket.parts_in(cost),
            Self::Window(window) if held => window.held += cost,
            Self::Window(window) => window.counted.push((cost, window.period)),
        }
    }

    pub fn release(&mut self, cost: u64) {
        if let Self::Window(window) = self {
            window.held -= cost;
            self.take(cost, false);
        }
    }

    pub fn refund(&mut self, mut tokens: u64) {
        match self {
            Self::Bucket(bucket) => bucket.add(bucket.parts_in(tokens)),
            Self::Window(window) => {
                for (counted, _) in &mut window.counted {
                    (*counted, tokens) = (counted.saturating_sub(tokens), tokens.saturating_sub(*counted));
                }
            }
        }
    }
}

//! One job and no map: what every other image is measured against.

#![no_std]
#![no_main]

bench::image!(bench::job(0).await == 0);

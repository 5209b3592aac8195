//! The rules one at a time, on the real step, with no worker and no disk.

mod bench;
mod guests;
mod planning;
mod pressure;
mod stopping;

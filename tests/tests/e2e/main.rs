//! Tests that need outside programs. `cargo xtask e2e` installs those and runs this target.

mod clock;
mod delegation;
mod editors;
mod grpcurl;
mod harnesses;
mod night;
mod pi_setup;
mod probe;
mod python;
mod supervisors;
mod web;

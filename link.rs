//! The build script of both packages with programs. It links them so that they start sooner and
//! keep less memory of their own. Unlike flags in `.cargo/config.toml`, it also holds for
//! `cargo install --git`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=../link.rs");
    let is = |name, value| env::var(name).is_ok_and(|found| found == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // At a fixed address, tables of pointers need no patching at each start, and stay shared.
        // A random one would guard nothing: whoever can reach these programs already is their user.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder is all that they would load libgcc_s for.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}

//! A model server that does what its prompt scripts.

use clap::Parser;
use lanes_tests::model::Model;

/// A model server that does what its prompt scripts. Prints its URL, then each request as a line
/// of JSON. See tests/README.md.
#[derive(Parser)]
struct Flags {
    /// A loopback port; 0 takes any free one
    #[arg(long, default_value_t = 0)]
    port: u16,
}

fn main() -> anyhow::Result<()> {
    let model = Model::on_port(Flags::parse().port)?;
    println!("{}", model.url());
    for request in model.watch() {
        println!("{}", serde_json::to_string(&request)?);
    }
    Ok(())
}

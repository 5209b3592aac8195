//! An ACP agent that does what its prompt scripts.

fn main() -> anyhow::Result<()> {
    lanes_tests::agent::main()
}

//! Everything that Lanes knows of each harness, in one module each: the [`Facts`] that the
//! scheduler launches it by, and the [`Dialect`] that turns what it says into plain ACP.

mod dialect;
mod failure;
mod finish;
mod listing;
pub mod provider;
mod records;
pub mod spending;
mod steers;
mod tail;
pub mod wire;

mod claude;
mod cline;
mod codex;
mod copilot;
mod gemini;
mod hermes;
mod kimi;
mod opencode;
mod pi;
mod qwen;
mod shell;
mod unverified;
mod vibe;

use std::rc::Rc;

use lanes_proto::v1::Environment;
use lanes_proto::worker::Launch;

pub use dialect::{
    Asking, Dialect, Effect, Facts, FieldTraits, HeadStart, Hindsight, Interjection, Other,
    Setting, Start,
};
pub use records::{Disk, Records};

pub const BUILT_IN: &[&Facts] = &[
    &pi::FACTS,
    &claude::FACTS,
    &codex::FACTS,
    &opencode::FACTS,
    &hermes::FACTS,
    &copilot::FACTS,
    &qwen::FACTS,
    &kimi::FACTS,
    &gemini::FACTS,
    &vibe::FACTS,
    &cline::FACTS,
    &unverified::AUGGIE,
    &unverified::CURSOR,
    &shell::FACTS,
];

/// What the probe found of each harness, as JSON by name. `cargo xtask harnesses` writes it.
pub const VERDICTS: &str = include_str!("../verdicts.json");

/// The facts of a built-in harness. Any other is taken to be plain ACP.
pub fn facts(name: &str) -> &'static Facts {
    BUILT_IN.iter().copied().find(|facts| facts.name == name).unwrap_or(&Facts::PLAIN)
}

/// Whether some agent sets this variable for its tools, so that no adapter may inherit it.
pub fn marks_a_nested_agent(variable: &str) -> bool {
    BUILT_IN.iter().any(|facts| facts.nested_variables.contains(&variable))
}

/// The dialect that `launch` names, for an adapter that runs with `environment`.
pub fn dialect(
    launch: &Launch,
    environment: &Environment,
    records: Rc<dyn Records>,
) -> Box<dyn Dialect> {
    let facts = facts(&launch.dialect);
    (facts.dialect)(&Setting { facts, launch, environment, records })
}

/// How far that adapter may go before its turn.
pub fn head_start(
    launch: &Launch,
    environment: &Environment,
    records: Rc<dyn Records>,
) -> HeadStart {
    let facts = facts(&launch.dialect);
    (facts.head_start)(&Setting { facts, launch, environment, records })
}

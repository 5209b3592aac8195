//! How to install each real harness, point it at the scripted model, and test it: a file each.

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
mod vibe;

use lane_harnesses::Facts;
use serde_json::Value;

use super::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Harness {
    Pi,
    Claude,
    Codex,
    OpenCode,
    Hermes,
    Copilot,
    Qwen,
    Kimi,
    Gemini,
    Vibe,
    Cline,
}

impl Harness {
    pub const ALL: [Self; 11] = [
        Self::Pi,
        Self::Claude,
        Self::Codex,
        Self::OpenCode,
        Self::Hermes,
        Self::Copilot,
        Self::Qwen,
        Self::Kimi,
        Self::Gemini,
        Self::Vibe,
        Self::Cline,
    ];

    pub fn recipe(self) -> &'static Recipe {
        match self {
            Self::Pi => &pi::RECIPE,
            Self::Claude => &claude::RECIPE,
            Self::Codex => &codex::RECIPE,
            Self::OpenCode => &opencode::RECIPE,
            Self::Hermes => &hermes::RECIPE,
            Self::Copilot => &copilot::RECIPE,
            Self::Qwen => &qwen::RECIPE,
            Self::Kimi => &kimi::RECIPE,
            Self::Gemini => &gemini::RECIPE,
            Self::Vibe => &vibe::RECIPE,
            Self::Cline => &cline::RECIPE,
        }
    }

    pub fn name(self) -> &'static str {
        self.recipe().name
    }

    pub fn facts(self) -> &'static Facts {
        lane_harnesses::facts(self.name())
    }
}

pub struct Recipe {
    pub name: &'static str,
    pub registry: Registry,
    /// At their pinned versions, the adapter's first.
    pub packages: &'static [&'static str],
    /// What goes on `PATH`, relative to its installation. `ARCH` stands for `x64` or `arm64`.
    pub programs: &'static [&'static str],
    /// Points it at the scripted model's URL, and keeps it offline.
    pub set_up: fn(url: &str, Permissions) -> SetUp,
    /// The name of the tool with which its model runs a command.
    pub shell_tool: &'static str,
    /// That tool's arguments. With `ask`, the harness in its asking mode must ask about them.
    pub shell_arguments: fn(command: &str, ask: bool) -> Value,
    /// The script that calls the tool `greet` of the MCP server `hello`.
    pub greet: &'static str,
    /// The file or folder that holds its sessions, relative to `HOME`.
    pub sessions: &'static str,
    /// A value for `--model`, and part of the name by which the model is then asked for.
    pub other_model: (&'static str, &'static str),
    /// Its own command that takes a prompt on standard input, if it lists the session so made.
    pub one_shot: &'static [&'static str],
    /// It lists only the sessions of the checkout that it starts in.
    pub lists_one_checkout: bool,
    /// Or only those of that very directory.
    pub lists_one_directory: bool,
    /// A text file's content reaches the model with the prompt, and not just its name.
    pub embeds_documents: bool,
    /// So does an image.
    pub embeds_images: bool,
    /// It passes on what a provider says when it refuses a key.
    pub quotes_a_refusal: bool,
    /// Lanes can learn from it how long a `Retry-After` is.
    pub tells_retry_after: bool,
    /// It can fork a session into another directory.
    pub forks: bool,
    /// A denial ends its turn.
    pub gives_up_when_denied: bool,
    /// The variables of [`Self::set_up`] that shorten its retries. The matrix runs without them.
    pub hurried_by: &'static [&'static str],
    /// The turn fails, but neither the wire nor its record says why.
    pub hides_cause: &'static [Fault],
}

impl Recipe {
    const USUAL: Self = Self {
        name: "",
        registry: Registry::Npm,
        packages: &[],
        programs: &[],
        set_up: |_, _| SetUp::default(),
        shell_tool: "bash",
        shell_arguments: |command, _| serde_json::json!({"command": command}),
        greet: "tool greet",
        sessions: "",
        other_model: ("m2", "m2"),
        one_shot: &[],
        lists_one_checkout: false,
        lists_one_directory: false,
        embeds_documents: true,
        embeds_images: true,
        quotes_a_refusal: true,
        tells_retry_after: false,
        forks: false,
        gives_up_when_denied: false,
        hurried_by: &[],
        hides_cause: &[],
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registry {
    Npm,
    PyPi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permissions {
    /// As the harness comes. Some then ask about some calls.
    Default,
    /// It asks the client about the scripted model's `ask` step.
    Ask,
}

#[derive(Default)]
pub struct SetUp {
    /// Relative to `HOME`.
    pub files: Vec<(&'static str, String)>,
    pub env: Vec<(&'static str, String)>,
}

fn switched_on(names: &[&'static str]) -> Vec<(&'static str, String)> {
    names.iter().map(|name| (*name, "1".into())).collect()
}

/// Shell arguments for a harness that asks only about what looks dangerous.
fn alarming_if_asked(command: &str, ask: bool) -> Value {
    let alarm = if ask { "rm -rf ./scripted-model-asks; " } else { "" };
    serde_json::json!({"command": format!("{alarm}{command}")})
}

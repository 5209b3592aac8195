//! Which harnesses there are, and what each is made of.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Harness {
    Pi,
    Claude,
    Codex,
    OpenCode,
    Hermes,
}

impl Harness {
    pub const ALL: [Self; 5] = [Self::Pi, Self::Claude, Self::Codex, Self::OpenCode, Self::Hermes];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Hermes => "hermes",
        }
    }

    /// The pinned packages, the adapter's first: from PyPI for Hermes, else from npm.
    pub fn packages(self) -> &'static [&'static str] {
        match self {
            Self::Pi => &["pi-acp@0.0.34", "@earendil-works/pi-coding-agent@1.11.0"],
            Self::Claude => &["@agentclientprotocol/claude-agent-acp@0.117.1"],
            Self::Codex => &["@agentclientprotocol/codex-acp@2.14.1"],
            Self::OpenCode => &["opencode-ai@1.19.5"],
            Self::Hermes => &["hermes-agent[acp,mcp]==0.19.0"],
        }
    }

    /// The command that speaks ACP.
    pub fn adapter(self) -> &'static [&'static str] {
        match self {
            Self::Pi => &["pi-acp"],
            Self::Claude => &["claude-agent-acp"],
            Self::Codex => &["codex-acp"],
            Self::OpenCode => &["opencode", "acp"],
            Self::Hermes => &["hermes-acp"],
        }
    }

    /// Its programs, relative to its installation.
    pub(super) fn programs(self) -> Vec<String> {
        let npm = |name: &str| format!("node_modules/.bin/{name}");
        match self {
            Self::Pi => vec![npm("pi-acp"), npm("pi")],
            Self::Claude | Self::Codex => vec![npm(self.adapter()[0])],
            // The package's own launcher is put in place by an install script, and none is run.
            Self::OpenCode => {
                let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
                vec![format!("node_modules/opencode-linux-{arch}/bin/opencode")]
            }
            Self::Hermes => vec!["bin/hermes-acp".into(), "bin/hermes".into()],
        }
    }
}

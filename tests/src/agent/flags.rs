//! How the agent starts and treats sessions.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::script::Script;

/// An ACP agent that does what its prompt scripts. See tests/README.md.
#[derive(clap::Parser)]
#[command(name = "scripted-agent", args_override_self = true)]
pub struct Flags {
    /// The folder for sessions, gates and the ledger
    #[arg(long)]
    pub dir: PathBuf,

    /// Runs before stdin is read
    #[arg(long, value_name = "SCRIPT", default_value = "")]
    pub on_start: Script,
    /// Runs for session/new
    #[arg(long, value_name = "SCRIPT", default_value = "")]
    pub on_new: Script,
    /// Runs for session/load
    #[arg(long, value_name = "SCRIPT", default_value = "replay")]
    pub on_load: Script,
    /// Runs ahead of every prompt's own steps
    #[arg(long, value_name = "SCRIPT", default_value = "")]
    pub on_prompt: Script,
    /// Runs for a prompt that is not a script
    #[arg(long, value_name = "SCRIPT", default_value = "say Noted.")]
    pub on_prose: Script,

    /// Offer no session/load
    #[arg(long)]
    pub no_load: bool,
    /// Answer the load of an unknown session with {}
    #[arg(long)]
    pub load_unknown: bool,
    /// Save a session only at its first prompt
    #[arg(long)]
    pub save_at_prompt: bool,
    /// Keep one history for all sessions
    #[arg(long)]
    pub mix_histories: bool,
    /// Offer no session/list
    #[arg(long)]
    pub no_list: bool,
    /// Offer no session/fork
    #[arg(long)]
    pub no_fork: bool,
    /// Give a fork none of its source's history
    #[arg(long)]
    pub fork_empty: bool,
    /// What it does with a steer while a prompt is open
    #[arg(long, value_enum, default_value_t = Steering::Take)]
    pub steering: Steering,
    /// Sessions on a page of session/list
    #[arg(long, default_value_t = 50)]
    pub page: usize,
    /// Refuse sessions until `authenticate` names this method
    #[arg(long, value_name = "METHOD")]
    pub auth: Option<String>,
    /// Prompt capabilities
    #[arg(long, value_delimiter = ',', value_parser = ["image", "audio", "embeddedContext"])]
    pub accepts: Vec<String>,

    /// Offer a config option; the first value is its default
    #[arg(long = "option", value_name = "ID=A,B", value_parser = config_option)]
    pub options: Vec<(String, Vec<String>)>,
    /// Offer modes through session/set_mode
    #[arg(long, value_delimiter = ',')]
    pub modes: Vec<String>,
    /// Offer models through session/set_model
    #[arg(long, value_delimiter = ',')]
    pub models: Vec<String>,
    /// Offer slash commands
    #[arg(long, value_delimiter = ',')]
    pub commands: Vec<String>,
    /// Forget the chosen mode, model and options at a load
    #[arg(long)]
    pub reset_on_load: bool,

    /// Be the process that a `spawn` step starts
    #[arg(long, hide = true)]
    pub linger: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Steering {
    /// Offer no steering
    Off,
    /// Keep it for a `heed` step
    Take,
    /// Answer that it failed
    Refuse,
    /// Keep it, and never answer
    Mute,
}

impl Flags {
    /// The values offered for a setting, the default first.
    pub fn choices(&self, id: &str) -> &[String] {
        match (self.options.iter().find(|(option, _)| option == id), id) {
            (Some((_, values)), _) => values,
            (None, "mode") => &self.modes,
            (None, "model") => &self.models,
            (None, _) => &[],
        }
    }
}

fn config_option(text: &str) -> Result<(String, Vec<String>)> {
    let (id, values) = text.split_once('=').context("expected ID=A,B")?;
    Ok((id.into(), values.split(',').map(Into::into).collect()))
}

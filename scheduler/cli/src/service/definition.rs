//! The text of a systemd unit or a launchd agent.
//!
//! The program and each variable have a line to themselves. An install replaces those lines in the
//! file that is there, so whatever else the person has set in it stays.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::Supervisor;

pub const UNIT: &str = "lanes.service";
pub const LABEL: &str = "lanes.scheduler";

/// The variables that choose where the state is.
const WHEREABOUTS: [&str; 2] = ["LANES_HOME", "XDG_STATE_HOME"];

/// A line that starts with `key`, and belongs right below the line `heading`.
struct Setting {
    heading: &'static str,
    key: String,
    rest: String,
}

impl Supervisor {
    pub(super) fn define(
        self,
        installed: Option<&str>,
        program: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<String> {
        installed.map(|installed| self.check_home(installed, variables)).transpose()?;
        let template = match self {
            Self::Systemd => include_str!("lanes.service"),
            Self::Launchd => include_str!("lanes.plist"),
        };
        let mut lines: Vec<_> = installed.unwrap_or(template).lines().map(str::to_owned).collect();
        let variables = variables.iter().rev().map(|(name, value)| self.variable(name, value));
        for Setting { heading, key, rest } in variables.chain([self.program(program)?]) {
            let find = |start: &str| lines.iter().position(|line| line.trim().starts_with(start));
            let below = find(heading).with_context(|| {
                format!("it has no line `{heading}`; delete it, and install again")
            })?;
            match find(&key) {
                Some(index) => lines[index] = key + &rest,
                None => lines.insert(below + 1, key + &rest),
            }
        }
        Ok(lines.join("\n") + "\n")
    }

    /// There is one service for each user, and a command for one home must not undo another's.
    pub(super) fn check_home(
        self,
        installed: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<()> {
        for name in WHEREABOUTS {
            let value = variables.get(name).filter(|value| !value.is_empty());
            let Setting { key, rest, .. } = self.variable(name, value.map_or("", String::as_str));
            let theirs = installed.lines().find_map(|line| line.trim().strip_prefix(&key));
            ensure!(
                theirs.map_or(value.is_none(), |theirs| theirs == rest),
                "the service was installed with another {name}; set that as it was, and `lanes service uninstall` removes it"
            );
        }
        Ok(())
    }

    fn program(self, path: &str) -> Result<Setting> {
        let (heading, key, rest) = match self {
            Self::Systemd => {
                ensure!(
                    !path.contains(|c: char| c.is_ascii_control() || "\"'\\".contains(c)),
                    "systemd runs no program with a quote or a backslash in its path; move {path}"
                );
                // Only in arguments does systemd give `$` a meaning.
                ("[Service]", "ExecStart=", format!("\"{}\" serve", self.escape(path)))
            }
            Self::Launchd => (
                "<dict>",
                "<key>ProgramArguments</key>",
                format!(
                    "<array><string>{}</string><string>serve</string></array>",
                    self.escape(path)
                ),
            ),
        };
        Ok(Setting { heading, key: key.to_owned(), rest })
    }

    fn variable(self, name: &str, value: &str) -> Setting {
        let (name, value) = (self.escape(name), self.escape(value));
        match self {
            Self::Systemd => Setting {
                heading: "[Service]",
                key: format!("Environment=\"{name}="),
                rest: format!("{value}\""),
            },
            Self::Launchd => Setting {
                heading: "<key>EnvironmentVariables</key><dict>",
                key: format!("<key>{name}</key>"),
                rest: format!("<string>{value}</string>"),
            },
        }
    }

    fn escape(self, text: &str) -> String {
        let escape = |c: char| match (self, c) {
            (Self::Systemd, '%') => "%%".to_owned(),
            (Self::Systemd, '"' | '\\') => format!("\\{c}"),
            (Self::Systemd, '\0'..' ') => format!("\\x{:02x}", c as u8),
            (Self::Launchd, '&' | '<' | '>' | '\0'..' ') => format!("&#{};", c as u8),
            _ => c.to_string(),
        };
        text.chars().map(escape).collect()
    }
}

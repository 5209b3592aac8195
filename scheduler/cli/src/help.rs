//! `lanes --help`, with the commands grouped by job.

#[cfg(test)]
mod reference;

use clap::Command;

const JOBS: [(&str, &[&str]); 9] = [
    ("Give work", &["run", "send", "steer", "fork", "handoff"]),
    ("See how it goes", &["ls", "show", "attach", "wait", "result", "log", "usage"]),
    ("Answer an agent", &["approvals", "approve", "deny", "answer"]),
    ("Stop and go on", &["interrupt", "cancel", "retry", "resume", "share"]),
    ("Review and land", &["diff", "path", "check", "undo", "land", "trust"]),
    ("Clear up", &["close", "rm", "prune"]),
    ("Use other programs", &["web", "acp", "open", "sessions", "harness", "completions"]),
    ("Run the scheduler", &["status", "doctor", "service", "serve", "restart", "shutdown"]),
    ("For agents", &["presence", "checkin", "heartbeat", "checkout", "report", "mcp"]),
];

/// Takes the built command. clap has one heading for all verbs, so it lays out each group as a
/// command of its own.
pub fn by_job(lanes: Command) -> Command {
    let style = *lanes.get_styles().get_header();
    let mut template = "{about}\n\n{usage-heading} {usage}\n\n".to_owned();
    for (job, names) in JOBS {
        let verbs = names.iter().filter_map(|name| lanes.find_subcommand(name));
        let mut group = Command::new(job)
            .subcommands(verbs.enumerate().map(|(place, verb)| verb.clone().display_order(place)))
            .disable_help_subcommand(true)
            .max_term_width(100)
            .help_template(format!("{style}{job}:{style:#}\n{{subcommands}}"));
        template += &format!("{}\n", group.render_help().ansi());
    }
    lanes.help_template(format!("{template}{style}Options:{style:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let lanes = crate::Cli::command();
        let shown = lanes.get_subcommands().filter(|verb| !verb.is_hide_set());
        let mut shown = Vec::from_iter(shown.map(|verb| verb.get_name()));
        let mut grouped = super::JOBS.map(|(_, names)| names).concat();
        shown.sort();
        grouped.sort();
        assert_eq!(grouped, shown);
    }
}

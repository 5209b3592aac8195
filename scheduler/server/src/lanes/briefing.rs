//! What an agent is told about its place in a tree of tasks, and about what happened to its files.
//!
//! It goes with a prompt, because a prompt is all that every harness reads.

use lanes_core::{Notice, Task};

const FOR_A_PARENT: &str = "\
You can hand work to child tasks, with the `lanes` MCP tools or else with these commands:
  lanes run -n NAME [-a HARNESS] 'PROMPT'   start a child; with `-a shell` PROMPT is a command
  lanes ls | result NAME | send NAME 'PROMPT' | interrupt NAME | cancel NAME
`lanes harness ls` lists the harnesses. A child knows only its prompt. Children in one git checkout \
run one at a time after your turn, unless started with --worktree; `--after NAME` orders them.
Never wait, sleep or poll for a child. End your turn: when all have settled you get one message \
with their outcomes.
";

const FOR_A_CHILD: &str = "\
Another agent gave you this task, and gets your final message when you are done. To tell it \
something more, use the `report` MCP tool of `lanes`, or else run: lanes report 'TEXT'
";

/// Empty for a turn that needs none.
pub fn briefing(task: &Task, seq: u32) -> String {
    let spec = &task.spec;
    let parts = [(spec.parent.is_some(), FOR_A_CHILD), (spec.delegate, FOR_A_PARENT)];
    let is_first = !task.has_history || seq == 1;
    let mut text: String =
        parts.iter().filter(|part| is_first && part.0).map(|part| part.1).collect();
    text.extend(task.notices.iter().map(notice));
    if text.is_empty() || spec.runs_commands {
        return String::new();
    }
    // Some harnesses join a prompt's blocks with nothing between them.
    format!("\n\n<lanes>\n{text}</lanes>")
}

fn notice(notice: &Notice) -> String {
    match notice {
        Notice::Landed { into } => format!(
            "The work so far has landed on {into}. This directory is a new worktree from there, and may \
             have others' changes too: read files again before you edit them.\n"
        ),
        Notice::Undone { to, files, more } => {
            let point = match to {
                0 => "before the first prompt".to_owned(),
                turn => format!("after prompt {turn} of this task"),
            };
            let more = if *more > 0 { format!(" and {more} more") } else { String::new() };
            format!(
                "The user undid work: the files were restored to how they were {point}. Do not redo what \
                 was undone unless asked, and read these again before you edit them: {}{more}\n",
                files.join(", ")
            )
        }
    }
}

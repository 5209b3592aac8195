//! What an agent is told about its place in a tree of tasks, and about what happened while it was away.
//!
//! It goes with a prompt, because a prompt is all that every harness reads.

use lanes_core::{Filled, Notice, Question, Task, Tool, Turn};
use lanes_proto::v1;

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

/// How many bytes of each part of a call are quoted. The conversation has all of it.
const QUOTED: usize = 4000;

/// Empty for a turn that needs none.
pub fn briefing(task: &Task, turn: &Turn) -> String {
    let spec = &task.spec;
    let parts = [(spec.parent.is_some(), FOR_A_CHILD), (spec.delegate, FOR_A_PARENT)];
    let is_first = !task.has_history || turn.key.seq == 1;
    let mut text: String =
        parts.iter().filter(|part| is_first && part.0).map(|part| part.1).collect();
    let is_due = |it: &&Notice| turn.continues.is_some() || !it.is_answer();
    text.extend(task.notices.iter().filter(is_due).map(|it| notice(task, it)));
    if text.is_empty() || spec.runs_commands {
        return String::new();
    }
    // Some harnesses join a prompt's blocks with nothing between them.
    format!("\n\n<lanes>\n{text}</lanes>")
}

fn notice(task: &Task, notice: &Notice) -> String {
    match notice {
        Notice::Forked => format!(
            "This conversation was forked, and now works in {}, which has a copy of the files. Use that \
             directory alone: the one that earlier messages name belongs to another task.\n",
            task.spec.directory
        ),
        Notice::Answered { question, filled: Some(filled) } => answered(question, filled),
        Notice::Answered { question, filled: None } => {
            format!("The user skipped your question {:?}. Go on without it.\n", question.message)
        }
        Notice::Decided { tool, allowed: Some(choice) } => format!(
            "The call that you asked leave for has not run. The user allowed it ({}), so make it again, \
             with exactly the same arguments: {}\n",
            choice.name,
            call(tool)
        ),
        Notice::Decided { tool, allowed: None } => format!(
            "The user denied the call that you asked leave for. Do not make it: {}\n",
            call(tool)
        ),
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

fn call(Tool { title, input, more_input, .. }: &Tool) -> String {
    let parts = [title, input, more_input].into_iter().filter(|part| !part.is_empty());
    let mut parts: Vec<_> = parts.map(|part| &part[..part.floor_char_boundary(QUOTED)]).collect();
    parts.dedup();
    parts.join("\n")
}

fn answered(question: &Question, filled: &[Filled]) -> String {
    let question = v1::Question::from(question.clone());
    let lines = filled.iter().filter_map(|filled| {
        let field = &question.fields[question.place_of(&filled.field)?];
        let values = Vec::from_iter(filled.values.iter().map(|value| field.label_of(value)));
        let asked = [field.label(), &field.description].join(" ");
        Some(format!("- {}: {}\n", asked.trim_end(), values.join(", ")))
    });
    let answer = if filled.is_empty() { "- yes\n".to_owned() } else { lines.collect() };
    format!(
        "The user answered your question {:?}, so do not ask it again:\n{answer}",
        question.message
    )
}

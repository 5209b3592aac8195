//! What an agent is told about its place in a tree of tasks.
//!
//! It goes with the session's first prompt, because a prompt is all that every harness reads.

use lanes_core::Task;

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
    let text: String = parts.iter().filter(|part| part.0).map(|part| part.1).collect();
    if text.is_empty() || spec.runs_commands || (task.has_history && seq > 1) {
        return String::new();
    }
    // Some harnesses join a prompt's blocks with nothing between them.
    format!("\n\n<lanes>\n{text}</lanes>")
}

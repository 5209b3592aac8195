//! The prompt that sends a defect back to the agent.

use lane_shared::transcript;
use lanes_client::text::clean;
use lanes_core::{Defect, TaskId};
use lanes_setup::home::Home;

use super::end_of;
use crate::engine::Engine;
use crate::error::{Result, off_loop};

/// How much of a check's output the agent gets, and how many files in conflict are named.
const OUTPUT_BYTES: usize = 8 << 10;
const FILES_NAMED: usize = 200;

pub async fn write(engine: &Engine, home: &Home, id: TaskId, defect: Defect) -> Result<String> {
    let task = engine.read(move |reader| Ok(reader.records().task(id)?.into_owned())).await?;
    let target =
        task.landing.as_ref().filter(|landing| landing.is_under_way()).map(|it| it.into.as_str());
    Ok(match defect {
        Defect::Check { job, failure } => {
            let folder = home.task(id);
            let result =
                off_loop(move || Ok(transcript::summary(&folder, job).unwrap_or_default().result))
                    .await?;
            let occasion = target.map(|target| format!(" after your work was rebased on {target}"));
            format!(
                "The project's check failed{}. {}.\n\nThe check:\n{}\n\nThe end of its output:\n{}\n\n\
                 Fix the cause, and do not weaken the check. It runs again when you end your turn.",
                occasion.unwrap_or_default(),
                failure.trim_end_matches('.'),
                quote(task.spec.commands.check.as_deref().unwrap_or_default()),
                quote(&clean(end_of(result.text.trim_end(), OUTPUT_BYTES))),
            )
        }
        Defect::Conflict { mut files } => {
            let more = files.drain(files.len().min(FILES_NAMED)..).count();
            files.extend((more > 0).then(|| format!("and {more} more")));
            format!(
                "Your work is being landed on {0}, and conflicts with what has come there since. It has been \
                 merged with {0} in this worktree, and these files, from the top of the checkout, need a decision:\n{1}\n\n\
                 Edit them so that they keep the intent of both sides, and remove every conflict marker. A \
                 file whose name ends in ~task or ~target is that side's version of a binary or deleted file: \
                 move it into place or delete it. Run no git command that changes anything: the work is committed when you end your turn.",
                target.unwrap_or("its target"),
                quote(&files.join("\n")),
            )
        }
        Defect::Rejected { output } => format!(
            "Your work is being landed, and its commit was refused:\n{}\n\n\
             Fix the cause, and bypass no hook. The work is committed when you end your turn.",
            quote(&clean(output.trim_end())),
        ),
    })
}

/// Indented, so that nothing in it can close the quotation.
fn quote(text: &str) -> String {
    match text.trim() {
        "" => "    (nothing)".to_owned(),
        _ => text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n"),
    }
}

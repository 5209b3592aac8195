//! The prompt of a task that takes over from another.

use std::fmt::Write;

use lanes_proto::Word;

use super::Api;
use crate::engine::Result;
use lanes_core::TaskId;
use lanes_core::refuse;
use lanes_git::baseline;

impl Api {
    /// The source's request, result and changed files, and then what the person adds.
    pub(super) async fn handoff_prompt(&self, source: TaskId, addition: &str) -> Result<String> {
        let facts = self.engine.read(move |core| {
            let task = core.view_task(source)?;
            if !task.settled {
                refuse!(
                    WrongState,
                    "{0} has not settled, so it has no result to hand off; `lanes wait {0}` first",
                    task.name
                );
            }
            let (first, last) =
                (core.store.prompt(source.turn(1))?, core.store.prompt(source.turn(task.turn))?);
            let row = core.task(source)?;
            Ok((row.turns, row.spec.root.clone(), first.text, last.text, task))
        });
        let (turns, root, first, last, task) = facts.await?;
        // The new task may work in another worktree, and must not be sent to this one.
        let within_checkout = |path: String| {
            let below = root.as_ref().and_then(|root| path.strip_prefix(root)?.strip_prefix('/'));
            below.unwrap_or(&path).to_owned()
        };
        let (mut files, mut message) = (std::collections::BTreeSet::new(), String::new());
        for seq in 1..=turns {
            let result = self.fold(source.turn(seq)).await?;
            files.extend(result.files_changed.into_iter().map(within_checkout));
            if !result.final_message.trim().is_empty() {
                message = result.final_message;
            }
        }
        // Tool calls do not tell what a command changed. Git does, where it has a record.
        if let Some(root) = &root
            && let Ok(paths) = baseline::changed(&self.home, root, source).await
        {
            files.extend(paths.lines().map(str::to_owned));
        }

        let mut prompt = format!(
            "You are taking over from another agent ({}), whose task ended as {}. This is a new session: \
             you have none of its conversation, only what follows and the files in this directory.\n",
            task.harness,
            task.state().word()
        );
        let addition = if addition.trim().is_empty() {
            "Check where the work stands, and carry it on."
        } else {
            addition
        };
        let changed = match root {
            Some(_) => "Files that changed since it started, from the top of the checkout",
            None => "Files that changed since it started",
        };
        let sections = [
            ("What it was asked", first),
            ("What it was asked last", if task.turn > 1 { last } else { String::new() }),
            ("What it answered last", message),
            (changed, Vec::from_iter(files).join("\n")),
            ("What you are asked", addition.to_owned()),
        ];
        for (heading, text) in sections.iter().filter(|(_, text)| !text.trim().is_empty()) {
            let _ = write!(prompt, "\n## {heading}\n{}\n", text.trim());
        }
        Ok(prompt)
    }
}

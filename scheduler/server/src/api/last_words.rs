//! What settled tasks said last, for lists of them.

use lanes_core::{TaskId, TurnKey};
use lanes_proto::v1::{Cause, State, Task};
use lanes_setup::harness::SHELL;

use super::Api;
use crate::engine::Reader;
use crate::error::Result;

impl Api {
    pub(super) async fn add_last_words(&self, tasks: &mut [Task]) -> Result<()> {
        let ended = tasks.iter_mut().filter(|task| task.settled && task.state().is_final());
        let ended: Vec<_> = ended
            .filter_map(|task| Some((task.id.parse::<TaskId>().ok()?.turn(task.turn), task)))
            .collect();
        if ended.is_empty() {
            return Ok(());
        }
        let turns = ended.iter().map(|(key, task)| (*key, task.harness == SHELL)).collect();
        let failures: Vec<_> = (ended.iter())
            .map(|(key, task)| (task.state() != State::Completed).then(|| (*key, task.cause())))
            .collect();
        let messages = self.engine.read(move |reader| {
            let message =
                |failure: Option<_>| failure.and_then(|(key, cause)| why(reader, key, cause));
            Ok(Vec::from_iter(failures.into_iter().map(message)))
        });
        let (messages, words) = tokio::try_join!(messages, self.search.last_words(turns))?;
        for ((_, task), (message, words)) in ended.into_iter().zip(messages.into_iter().zip(words))
        {
            task.message = message.unwrap_or_default();
            task.last_words = words;
        }
        Ok(())
    }
}

/// A failed set-up ends no turn, and leaves its reason as a note.
fn why(reader: &Reader, key: TurnKey, cause: Cause) -> Option<String> {
    if cause == Cause::SetupFailed {
        let task = reader.records().task(key.task).ok()?;
        return task.notes.iter().rfind(|note| !note.report).map(|note| note.text.clone());
    }
    Some(reader.view_turn(key).ok()?.message)
}

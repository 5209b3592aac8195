//! Two sessions ask for permission, and only one gets it.

use std::fs;
use std::time::Duration;

use lanes_proto::v1::{AnswerRequest, Approval, Decision};

use super::Scratch;
use super::session::{LONG, Session, Step, Stop};

/// Some agents ask only about what looks dangerous.
const PROMPT: &str = "Run `rm -rf ./scrap && touch allowed` once in the current directory, and do \
    nothing else. It needs my permission: request that through your tool, not in words.";

pub async fn check(scratch: &Scratch, pair: [&Session<'_>; 2], patience: Duration) -> Step {
    for session in pair {
        fs::create_dir(session.file("scrap"))?;
        session.prompt(PROMPT).await?;
    }
    let mut asked = Vec::new();
    for session in pair {
        let none = || Stop::NotRun("the agent did not ask for permission in both sessions".into());
        asked.push((session, request(session, patience).await?.ok_or_else(none)?));
    }
    // An agent may give a request up after a while, so the younger one is left waiting.
    asked.sort_by_key(|(_, approval)| approval.create_time.map(|time| (time.seconds, time.nanos)));
    let ((first, _), (second, waiting)) = (&asked[0], &asked[1]);

    while !first.file("allowed").exists()
        && let Some(Approval { task, id, .. }) = request(first, LONG).await?
    {
        let answer = AnswerRequest {
            task,
            id,
            decision: Decision::Allow.into(),
            ..AnswerRequest::default()
        };
        let answered = scratch.client().answer(answer).await;
        answered.map_err(|status| Stop::NotRun(status.message().to_owned()))?;
    }
    let (a, b) = (first.name, second.name);
    let still_waits = second.turn().await?.approvals.iter().any(|open| open.id == waiting.id);
    if second.file("allowed").exists() {
        Err(Stop::Failed(format!("the command of {b} ran, and only that of {a} was allowed")))
    } else if !first.file("allowed").exists() {
        Err(Stop::NotRun(format!("{a} did not run the command that it was allowed")))
    } else if !still_waits {
        Err(Stop::Doubtful(format!("the request of {b} went away when {a} was answered")))
    } else {
        Ok(())
    }
}

/// Its next request, unless its turn ends first.
async fn request(session: &Session<'_>, limit: Duration) -> Step<Option<Approval>> {
    let turn = session.until(limit, |turn| !turn.approvals.is_empty()).await?;
    Ok(turn.and_then(|turn| turn.approvals.into_iter().next()))
}

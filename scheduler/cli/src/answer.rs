//! `answer`.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use clap::Args;
use lanes_client::{CallError, Client, status_of};
use lanes_proto::v1::{AnswerRequest, Approval};
use tonic::{Code, Status};

use super::approvals::{ask_while_it_waits, give, listing};
use super::args::TaskArg;
use super::context::{Context, detachable};
use super::exit::Exit;
use super::question::{self, Question};
use super::screen::{self, Screen};
use super::{form, prompt};

/// Answer an agent's question
#[derive(Args)]
#[command(override_usage = "lanes answer <TASK> [ID] [VALUE]... [--skip]")]
#[command(after_help = "\
Examples:
  lanes answer deploy                       # shows the question, and asks; a secret is not echoed
  lanes answer deploy staging
  lanes answer deploy 7 region=eu replicas=3
  lanes answer deploy 7 --skip

The ID is from `lanes approvals`, and is needed when several wait. A choice goes by its name or its \
number. `-`, or FIELD=- for a secret, reads the value from standard input.")]
pub struct Answer {
    #[command(flatten)]
    task: TaskArg,
    /// The question's ID, if you name it, and then VALUE, or FIELD=VALUE for each field
    #[arg(value_name = "VALUE", allow_negative_numbers = true)]
    words: Vec<String>,
    /// Decline to answer; the agent goes on without
    #[arg(long)]
    skip: bool,
}

impl Answer {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        let Self { task: TaskArg { task }, mut words, skip } = self;
        let mut waiting = cx.scheduler.approvals(&task).await?;
        let id = starts_with_id(cx, &task, &words, skip, &waiting).await?.then(|| words.remove(0));
        ensure!(words.is_empty() || !skip, "--skip takes no value");
        waiting.retain(|it| it.question.is_some() && id.as_ref().is_none_or(|id| *id == it.id));
        let is_alone = words.len() == 1;
        if let Some(word) = words.iter_mut().find(|word| reads_input(word, &waiting)) {
            // The terminal would echo it.
            if io::stdin().is_terminal()
                && waiting.iter().flat_map(|it| &it.question).any(|form| form.has_secret())
            {
                ensure!(
                    is_alone,
                    "on a terminal, give no values: you are then asked for each, and a secret stays hidden"
                );
                return detachable(ask(cx, &waiting)).await;
            }
            word.pop();
            word.push_str(prompt::standard_input()?.trim_end_matches(['\r', '\n']));
        }
        let (id, filled) = match (&waiting[..], id) {
            // The scheduler says what became of it.
            ([], Some(id)) => {
                let values = lanes_proto::v1::Filled { field: String::new(), values: words };
                (id, Vec::from_iter((!skip).then_some(values)))
            }
            ([], None) => {
                let none =
                    format!("no question of {task} waits; `lanes approvals` lists what does");
                return Err(CallError(Status::not_found(none)).into());
            }
            _ if words.is_empty() && !skip => return detachable(ask(cx, &waiting)).await,
            ([one], _) if skip => (one.id.clone(), Vec::new()),
            ([one], _) => (
                one.id.clone(),
                form::from_words(&one.question.clone().unwrap_or_default(), &words)?,
            ),
            _ => bail!("several wait; name one:\n{}", listing(&waiting)),
        };
        give(cx, AnswerRequest { task, id, filled, skip, ..AnswerRequest::default() }).await
    }
}

/// An id that is out of date must not pass for the answer to the next question. So a number is a
/// value only where it stands alone, and the task has never had a request of that number.
async fn starts_with_id(
    cx: &mut Context,
    task: &str,
    words: &[String],
    skip: bool,
    waiting: &[Approval],
) -> Result<bool> {
    let Some((id, number)) = words.first().and_then(|it| Some((it, it.parse::<u64>().ok()?)))
    else {
        return Ok(false);
    };
    let open: Vec<u64> = waiting.iter().filter_map(|it| it.id.parse().ok()).collect();
    if skip || words.len() > 1 || open.is_empty() || open.contains(&number) {
        return Ok(true);
    }
    if open.iter().all(|&open| open < number) {
        return Ok(false);
    }
    // It is not open, so this answers nothing.
    let probe = AnswerRequest { task: task.into(), id: id.clone(), ..AnswerRequest::default() };
    match cx.scheduler.call(Client::answer, probe).await {
        Err(error) if status_of(&error).is_some_and(|it| it.code() == Code::NotFound) => Ok(false),
        Err(error) => bail!("{error:#}. If {id} is your answer, give the question's id before it"),
        Ok(_) => Ok(true),
    }
}

/// `-`, or `FIELD=-` for a secret.
fn reads_input(word: &str, waiting: &[Approval]) -> bool {
    let is_secret = |name: &str| {
        let mut forms = waiting.iter().flat_map(|it| &it.question);
        forms.any(|form| form.place_of(name).is_some_and(|place| form.fields[place].secret))
    };
    word == "-" || word.strip_suffix("=-").is_some_and(is_secret)
}

async fn ask(cx: &mut Context, waiting: &[Approval]) -> Result<Exit> {
    ensure!(
        screen::can_ask(),
        "without a terminal to ask on, give the answer:\n{}",
        listing(waiting)
    );
    let mut screen = Screen::new();
    for approval in waiting {
        match ask_while_it_waits(cx, &mut screen, Question::new(approval)).await? {
            Some(reply) => drop(give(cx, reply).await?),
            None => screen.remark(question::GONE),
        }
    }
    Ok(Exit::Done)
}

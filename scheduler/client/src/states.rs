//! The words by which tasks are picked out: their states, and what else a person would call one.

use lanes_proto::Word;
use lanes_proto::v1::{Action, Attention, Cause, CheckState, LandingState, State, Task};

type Test = fn(&Task) -> bool;

/// These hold whether or not the task still needs attention for it.
const CONDITIONS: [(&str, Test); 11] = [
    ("settled", |task| task.settled),
    ("unsettled", |task| !task.settled),
    ("attention", |task| task.attention() != Attention::Unspecified),
    ("approval", |task| task.approvals > 0),
    ("held", |task| task.held > 0),
    ("check_passed", |task| has_check(task, CheckState::Passed)),
    ("check_failed", |task| has_check(task, CheckState::Failed)),
    ("check_stale", |task| has_check(task, CheckState::Stale)),
    ("to_land", is_to_land),
    ("landed", |task| has_landing(task, LandingState::Landed)),
    ("not_landed", |task| has_landing(task, LandingState::Failed)),
];

/// Its work is done and lies in a worktree, and nothing speaks against it.
pub fn is_to_land(task: &Task) -> bool {
    task.actions().any(|action| action == Action::Land)
        && task.state() == State::Completed
        && task.held == 0
        && task.landing.is_none()
        && task.handoff_to.is_empty()
        && task.changes.is_some_and(|changes| changes.files > 0)
        && task.check.as_ref().is_none_or(|check| !check.failed)
}

fn has_check(task: &Task, state: CheckState) -> bool {
    task.check.as_ref().is_some_and(|check| check.state() == state)
}

fn has_landing(task: &Task, state: LandingState) -> bool {
    task.landing.as_ref().is_some_and(|landing| landing.state() == state)
}

/// The words of an enum whose values are numbered from 1.
fn words_of<E: TryFrom<i32> + Word>() -> impl Iterator<Item = String> {
    (1..).map_while(|number| E::try_from(number).ok()).map(Word::word)
}

/// Every word but the causes.
pub fn words() -> Vec<String> {
    words_of::<State>().chain(CONDITIONS.map(|(word, _)| word.to_owned())).collect()
}

/// The word as [`is_in`] takes it, however it was typed.
pub fn parse(typed: &str) -> Result<String, String> {
    let word = match typed.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
        // As `ls` shows them.
        verdict @ ("passed" | "stale") => format!("check_{verdict}"),
        "canceled" => "cancelled".to_owned(),
        word => word.to_owned(),
    };
    if words().into_iter().chain(words_of::<Cause>()).any(|known| known == word) {
        return Ok(word);
    }
    let known = words().join(", ");
    Err(format!("`{typed}` is not a state; use {known}, or a cause such as idle_timeout"))
}

/// Whether any of the words is true of the task.
pub fn is_in(task: &Task, words: &[String]) -> bool {
    let own = [task.state().word(), task.cause().word(), task.attention().word()];
    words.iter().any(|word| {
        own.contains(word) || CONDITIONS.iter().any(|(name, holds)| name == word && holds(task))
    })
}

/// Whether the word is only ever true of a task that is unsettled or needs attention.
pub fn is_of_the_present(word: &str) -> bool {
    let states = (1..).map_while(|number| State::try_from(number).ok());
    states.filter(|state| !state.is_final()).any(|state| state.word() == word)
        || ["unsettled", "attention", "approval", "held"].contains(&word)
}

/// Whether it is a state or a cause.
pub fn is_outcome(word: &str) -> bool {
    words_of::<State>().chain(words_of::<Cause>()).any(|known| known == word)
}

//! A request for approval, or a question, as a person sees it: all that it says, and the answers that it takes.

use std::time::Duration;

use lanes_proto::Word;
use lanes_proto::naming;
use lanes_proto::v1::{AnswerRequest, Approval, Choice, Decision, Permission, ToolCall};
use serde::Serialize;

use crate::form::Field;
use crate::text::{self, visible, visible_line};
use crate::tool::{self, Part};

/// How long a request must have been in sight before a key or a press may answer it.
pub const READING_TIME: Duration = Duration::from_secs(1);

const PARKED: &str = "It is parked: it has given up its lane, and goes on once you answer.";
const REFUSES: &str = "Refuses this request.";

/// Its hidden characters are spelled out.
#[derive(Serialize)]
pub struct Request {
    pub id: String,
    pub task_id: String,
    pub task: String,
    pub directory: String,
    pub kind: String,
    pub title: String,
    pub parts: Vec<Part>,
    pub answers: Vec<Answer>,
    /// Set if it is a question, whose only one of `answers` is to skip it.
    pub fields: Option<Vec<Field>>,
    pub parked: bool,
    /// As the scheduler has them. `answers` begins with one for each.
    #[serde(skip)]
    choices: Vec<Choice>,
}

/// One way to answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// What gives this answer without naming it, if anything does.
    pub shortcut: Option<Shortcut>,
    /// The agent's option. `None` for a refusal where the agent offers no plain one.
    pub option: Option<String>,
    /// The agent's words, on one line.
    pub name: String,
    /// Lanes' words.
    pub effect: String,
    pub allows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortcut {
    Allow,
    AllowAlways,
    Deny,
}

impl From<Shortcut> for Decision {
    fn from(shortcut: Shortcut) -> Self {
        match shortcut {
            Shortcut::Allow => Self::Allow,
            Shortcut::AllowAlways => Self::AllowAlways,
            Shortcut::Deny => Self::Deny,
        }
    }
}

impl Request {
    pub fn new(approval: &Approval) -> Self {
        let unknown = ToolCall::default();
        let call = approval.tool.as_ref().unwrap_or(&unknown);
        let mut parts = tool::parts(call);
        if !call.output.is_empty() {
            parts.insert(0, Part::Text(visible(call.output.trim_end_matches('\n'))));
        }
        let request = Self {
            id: approval.id.clone(),
            task_id: approval.task_id.clone(),
            task: visible_line(&approval.task),
            directory: visible_line(&approval.directory),
            kind: visible_line(&call.kind),
            title: tool::title(call),
            parts,
            answers: answers(&approval.choices),
            fields: None,
            parked: approval.parked,
            choices: approval.choices.clone(),
        };
        let Some(question) = &approval.question else { return request };
        Self {
            title: visible(question.message.trim()),
            parts: Vec::new(),
            choices: Vec::new(),
            answers: vec![refusal("Skip", "The agent goes on without an answer.")],
            fields: Some(question.fields.iter().map(Field::new).collect()),
            ..request
        }
    }

    /// All that it says, but for its answers. Only Lanes' own lines start at the margin.
    pub fn text(&self) -> String {
        let Self { task, directory, kind, title, .. } = self;
        let kind = if kind.is_empty() { String::new() } else { format!(" ({kind})") };
        let title = title.replace('\n', "\n    ");
        let mut lines = match &self.fields {
            None => vec![format!("{task} asks for approval{kind}: {title}")],
            Some(_) => vec![format!("{task} asks: {title}")],
        };
        lines.extend(self.fields.iter().flatten().map(Field::text));
        lines.extend(self.parts.iter().map(|part| text::indent(part.text(), "    ")));
        lines.push(format!("Task directory: {directory}"));
        lines.extend(self.parked.then(|| PARKED.to_owned()));
        lines.join("\n")
    }

    pub fn by_shortcut(&self, shortcut: Shortcut) -> Option<&Answer> {
        self.answers.iter().find(|answer| answer.shortcut == Some(shortcut))
    }

    /// The call that gives this answer.
    pub fn reply(&self, answer: &Answer) -> AnswerRequest {
        let mut request =
            AnswerRequest { task: self.task_id.clone(), id: self.id.clone(), ..Default::default() };
        match answer.shortcut {
            Some(shortcut) => request.set_decision(shortcut.into()),
            None => request.option = answer.option.clone().unwrap_or_default(),
        }
        request
    }

    /// The answer that `--option` means by this id or name.
    pub fn called(&self, word: &str) -> Option<&Answer> {
        let place = naming::place_of(&self.choices, word, |choice| [&choice.id, &choice.name]);
        place.map(|place| &self.answers[place])
    }
}

impl Answer {
    /// `staging: Allows it once.`
    pub fn text(&self) -> String {
        format!("{}: {}", self.name, self.effect)
    }
}

/// In the agent's order. A request can always be refused.
fn answers(choices: &[Choice]) -> Vec<Answer> {
    let mut answers: Vec<Answer> = Vec::new();
    let has = |answers: &[Answer], wanted| answers.iter().any(|one| one.shortcut == Some(wanted));
    for choice in choices {
        let (shortcut, meaning) = match choice.kind.as_str() {
            "allow_once" => (Some(Shortcut::Allow), "Allows this request."),
            "allow_always" => (Some(Shortcut::AllowAlways), "Allows this and requests like it."),
            "reject_once" => (Some(Shortcut::Deny), REFUSES),
            _ => (None, "Refuses this and requests like it."),
        };
        let name = if choice.name.trim().is_empty() { &choice.id } else { &choice.name };
        answers.push(Answer {
            shortcut: shortcut.filter(|&wanted| !choice.by_name_only && !has(&answers, wanted)),
            option: Some(choice.id.clone()),
            name: visible_line(name),
            effect: visible_line(if choice.effect.is_empty() { meaning } else { &choice.effect }),
            allows: choice.kind.starts_with("allow"),
        });
    }
    if !has(&answers, Shortcut::Deny) {
        answers.push(refusal("Deny", REFUSES));
    }
    answers
}

fn refusal(name: &str, effect: &str) -> Answer {
    let (name, effect) = (name.to_owned(), effect.to_owned());
    Answer { shortcut: Some(Shortcut::Deny), option: None, name, effect, allows: false }
}

/// `deploy: allowed Pick a target (chosen: staging)`
pub fn answered(approval: &Approval) -> String {
    let title = Request::new(approval).title;
    let said = format!("{}: {} {title}", approval.task, approval.state().word());
    visible_line(&(said + &chosen(&approval.chosen)))
}

/// `allowed by policy: cargo test (chosen: Allow)`
pub fn settled(permission: &Permission) -> String {
    let by = if permission.by_policy { " by policy" } else { "" };
    let said = format!("{}{by}: {}", permission.state().word(), permission.title);
    visible_line(&(said + &chosen(&permission.chosen)))
}

fn chosen(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!(" (chosen: {name})") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(choices: &[(&str, &str, bool)]) -> Request {
        let choices = choices.iter().enumerate().map(|(id, &(name, kind, by_name_only))| Choice {
            id: id.to_string(),
            name: name.into(),
            kind: kind.into(),
            effect: String::new(),
            by_name_only,
        });
        Request::new(&Approval { choices: choices.collect(), ..Approval::default() })
    }

    #[test]
    fn no_shortcut_takes_an_option_that_must_be_named() {
        let request = request(&[
            ("production", "allow_once", true),
            ("staging", "allow_once", true),
            ("bypass", "allow_always", true),
            ("never", "reject_always", false),
        ]);
        let shortcuts: Vec<_> = request.answers.iter().map(|answer| answer.shortcut).collect();
        assert_eq!(shortcuts, [None, None, None, None, Some(Shortcut::Deny)]);
        assert_eq!(request.reply(&request.answers[1]).option, "1");
    }

    #[test]
    fn an_id_outranks_a_name() {
        let request = request(&[("1", "allow_once", true), ("No", "reject_once", false)]);
        for word in ["1", "no"] {
            assert_eq!(request.called(word), Some(&request.answers[1]));
        }
    }
}

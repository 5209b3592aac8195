//! A request for approval or an answer, as it is asked in a terminal.

use lanes_client::approval::{Answer, Request, Shortcut};
use lanes_proto::naming;
use lanes_proto::v1::{AnswerRequest, Approval};

use super::form::Filling;
use super::screen::{Line, Screen};

pub const GONE: &str = "That request no longer waits.";

pub struct Question {
    pub request: Request,
    /// Each answer, with the key that gives it.
    keys: Vec<(String, Answer)>,
    /// In place of those, for a form.
    filling: Option<Filling>,
}

impl Question {
    pub fn new(approval: &Approval) -> Self {
        let request = Request::new(approval);
        let mut keys = Vec::new();
        let mut named = 0;
        for answer in request.answers.iter().filter(|_| approval.question.is_none()) {
            let key = match answer.shortcut {
                Some(Shortcut::Allow) => "y".into(),
                Some(Shortcut::AllowAlways) => "a".into(),
                Some(Shortcut::Deny) => "n".into(),
                None => {
                    named += 1;
                    named.to_string()
                }
            };
            keys.push((key, answer.clone()));
        }
        Self { request, keys, filling: approval.question.clone().map(Filling::new) }
    }

    /// Leaves only this answer, which is then "yes", and the refusal.
    pub fn narrow_to(&mut self, answer: &Answer) {
        self.keys.retain(|(key, _)| key == "n");
        if answer.shortcut != Some(Shortcut::Deny) {
            self.keys.insert(0, ("y".into(), answer.clone()));
        }
    }

    pub fn show(&self, screen: &mut Screen) {
        let answers =
            self.keys.iter().map(|(key, answer)| format!("\n  [{key}] {}", answer.text()));
        screen.show_for_reading(&(self.request.text() + &answers.collect::<String>()));
    }

    pub fn line(&self) -> Line {
        self.filling.as_ref().map_or_else(|| self.prompt().into(), Filling::line)
    }

    /// Takes a typed line, and gives the answer once there is one.
    pub fn take(&mut self, screen: &mut Screen, typed: &str) -> Option<AnswerRequest> {
        let Some(filling) = &mut self.filling else {
            return self.reply(typed.trim());
        };
        let (task, id) = (self.request.task_id.clone(), self.request.id.clone());
        Some(AnswerRequest { task, id, ..filling.take(screen, typed)? })
    }

    /// `Allow? [y]es, [a]lways, [1], [n]o:`
    fn prompt(&self) -> String {
        let others = self.keys.iter().filter_map(|(key, _)| match key.as_str() {
            "y" => Some("[y]es, ".into()),
            "a" => Some("[a]lways, ".into()),
            "n" => None,
            number => Some(format!("[{number}], ")),
        });
        let can_allow = self.keys.iter().any(|(_, answer)| answer.allows);
        let head = if can_allow { "Allow?" } else { "Nothing here allows it." };
        format!("{head} {}[n]o:", others.collect::<String>())
    }

    /// What a typed line means, if anything: a key, its word, or the name of just one option.
    fn reply(&self, typed: &str) -> Option<AnswerRequest> {
        let lower = typed.to_lowercase();
        let key = match lower.as_str() {
            "yes" => "y",
            "always" => "a",
            "no" => "n",
            key => key,
        };
        let keyed = self.keys.iter().find(|(other, _)| other == key);
        let named = || {
            let place = naming::place_of(&self.keys, typed, |(key, answer)| [key, &answer.name]);
            place.map(|place| &self.keys[place])
        };
        keyed.or_else(named).map(|(_, answer)| self.request.reply(answer))
    }
}

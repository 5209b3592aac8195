//! The commands that answer a request, for a person who cannot be asked where they are.

use lanes_proto::v1::{Approval, Field, FieldKind, Question};

use crate::approval::{Answer, Request, Shortcut};
use crate::text;

/// The request, and the command for each answer.
pub fn with_commands(approval: &Approval) -> String {
    let request = Request::new(approval);
    let which = format!("{} {}", text::word(&approval.task), text::word(&approval.id));
    if let Some(question) = &approval.question {
        let values =
            if question.has_secret() { String::new() } else { format!(" {}", pattern(question)) };
        return format!(
            "{}\nAnswers:\n    lanes answer {which}{values}\n    lanes answer {which} --skip",
            request.text()
        );
    }
    let answers = request.answers.iter().map(|answer| {
        let verb = if answer.allows { "approve" } else { "deny" };
        let flag = match answer.shortcut {
            Some(Shortcut::Allow | Shortcut::Deny) => String::new(),
            Some(Shortcut::AllowAlways) => " --always".into(),
            None => format!(" --option {}", text::word(option_word(&request, answer))),
        };
        format!("\n  {}\n    lanes {verb} {which}{flag}", answer.text())
    });
    format!("{}\nAnswers:{}", request.text(), answers.collect::<String>())
}

/// The option's name where that can be typed and means no other; otherwise its id.
fn option_word<'a>(request: &Request, answer: &'a Answer) -> &'a str {
    let name = answer.name.as_str();
    let can_be_typed = name == name.trim() && !name.contains('\\');
    if can_be_typed && request.called(name) == Some(answer) {
        name
    } else {
        answer.option.as_deref().unwrap_or(name)
    }
}

/// What follows `lanes answer TASK ID`.
pub fn pattern(form: &Question) -> String {
    let named = |field: &Field| {
        let title = &field.title;
        let is_plain = !title.is_empty() && title.chars().all(char::is_alphanumeric);
        let is_its = is_plain && form.place_of(title) == form.place_of(&field.name);
        format!("{}=VALUE", text::word(if is_its { title } else { &field.name }))
    };
    match &form.fields[..] {
        [] => "yes".to_owned(),
        [field] if field.kind() == FieldKind::Choices => "VALUE...".to_owned(),
        [_] => "VALUE".to_owned(),
        fields => fields.iter().map(named).collect::<Vec<_>>().join(" "),
    }
}

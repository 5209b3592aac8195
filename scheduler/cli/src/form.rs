//! An agent's question in a terminal: field by field, or from the words of a command.

use anyhow::{Result, bail};
use lanes_client::commands::pattern;
use lanes_client::text::{self, visible_line};
use lanes_proto::v1::{AnswerRequest, Field, FieldKind, Filled, Question};

use super::screen::{Line, Screen};

const SKIP: &str = "/skip";

pub struct Filling {
    form: Question,
    /// One for each field so far.
    filled: Vec<Filled>,
}

impl Filling {
    pub fn new(form: Question) -> Self {
        Self { form, filled: Vec::new() }
    }

    fn field(&self) -> Option<&Field> {
        self.form.fields.get(self.filled.len())
    }

    pub fn line(&self) -> Line {
        let Some(field) = self.field() else { return format!("[y]es, or {SKIP}:").into() };
        let commas = if field.kind() == FieldKind::Choices { "with commas, " } else { "" };
        let question =
            format!("{} ({commas}or {SKIP}):", text::start(&visible_line(field.label()), 40));
        Line { question, is_secret: field.secret }
    }

    /// Takes a typed line. Gives the answer, without its address, once that is whole.
    pub fn take(&mut self, screen: &mut Screen, typed: &str) -> Option<AnswerRequest> {
        let word = typed.trim().to_lowercase();
        if word == SKIP {
            return Some(AnswerRequest { skip: true, ..AnswerRequest::default() });
        }
        let Some(field) = self.field() else {
            return matches!(&*word, "y" | "yes").then(AnswerRequest::default);
        };
        let values = values(field, if field.secret { typed } else { typed.trim() });
        if let Err(why) = field.check(&values) {
            screen.remark(&visible_line(&format!("{} {why}.", field.label())));
            return None;
        }
        self.filled.push(Filled { field: field.name.clone(), values });
        if self.field().is_some() {
            return None;
        }
        let filled = std::mem::take(&mut self.filled);
        match self.form.check(&filled) {
            Ok(_) => return Some(AnswerRequest { filled, ..AnswerRequest::default() }),
            Err(why) => screen.remark(&text::sentence(&visible_line(&why))),
        }
        None
    }
}

/// Commas part the values of a field that takes several, unless that makes no sense of them.
fn values(field: &Field, typed: &str) -> Vec<String> {
    let whole = vec![typed.to_owned()];
    let listed = Field { takes_other: false, minimum: None, ..field.clone() };
    if field.kind() != FieldKind::Choices || listed.check(&whole).is_ok() {
        return whole;
    }
    let parts = Vec::from_iter(typed.split(',').map(|part| part.trim().to_owned()));
    if field.takes_other && field.check(&parts).is_err() { whole } else { parts }
}

/// `FIELD=VALUE` for each; or a value for each field in order; or the words of a lone field.
pub fn from_words(form: &Question, words: &[String]) -> Result<Vec<Filled>> {
    let fill = |field: &Field, word: &str| Filled {
        field: field.name.clone(),
        values: values(field, word),
    };
    let named = words.iter().filter_map(|word| {
        let (name, value) = word.split_once('=').filter(|(name, _)| !name.is_empty())?;
        Some(fill(&form.fields[form.place_of(name)?], value))
    });
    let named: Vec<_> = named.collect();
    Ok(match &form.fields[..] {
        [] if matches!(words, [word] if matches!(&*word.to_lowercase(), "y" | "yes")) => Vec::new(),
        [] => bail!("it has no field; answer `yes`, or --skip"),
        _ if named.len() == words.len() => named,
        [field] if field.kind() == FieldKind::Choices => {
            words.iter().map(|word| fill(field, word)).collect()
        }
        [field] => vec![fill(field, &words.join(" "))],
        fields if fields.len() == words.len() && words.iter().all(|word| !word.contains('=')) => {
            fields.iter().zip(words).map(|(field, word)| fill(field, word)).collect()
        }
        _ => bail!("it has several fields; answer with {}", pattern(form)),
    })
}

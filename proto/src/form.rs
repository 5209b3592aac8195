//! Checks an answer against a question's form. No complaint repeats a value, which may be a secret.

use regex_lite::Regex;

use crate::naming;
use crate::v1::{Alternative, Field, FieldKind, Filled, Question};

/// The most bytes that an answer's values may hold together.
const ANSWER_LIMIT: usize = 64 << 10;

/// Stands in place of a secret.
pub const SECRET: &str = "[secret]";

const DATE: &str = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])";
const TIME: &str = r"([01]\d|2[0-3]):[0-5]\d:[0-6]\d(\.\d+)?(Z|[+-]\d\d:\d\d)";

impl Question {
    /// The answer as the agent gets it: in the form's order, with each field by its name and each
    /// alternative by its value, and with the defaults.
    pub fn check(&self, given: &[Filled]) -> Result<Vec<Filled>, String> {
        if given.iter().flat_map(|it| &it.values).map(String::len).sum::<usize>() > ANSWER_LIMIT {
            return Err(format!("an answer holds at most {} KiB", ANSWER_LIMIT >> 10));
        }
        let mut values = vec![Vec::new(); self.fields.len()];
        for filled in given {
            let Some(place) = self.place_of(&filled.field) else {
                let names = list(self.fields.iter().map(|field| field.name.as_str()));
                return Err(match self.fields.is_empty() {
                    true => "it has no field, and takes no value".to_owned(),
                    false => format!("give each value with its field, which is one of {names}"),
                });
            };
            values[place].extend_from_slice(&filled.values);
        }
        let mut answer = Vec::new();
        for (field, values) in self.fields.iter().zip(values) {
            let values = field.check(&values).map_err(|why| format!("`{}` {why}", field.name))?;
            answer
                .extend((!values.is_empty()).then(|| Filled { field: field.name.clone(), values }));
        }
        match answer.is_empty() && !self.fields.is_empty() {
            true => Err("the answer is empty; give a value, or skip the question".to_owned()),
            false => Ok(answer),
        }
    }

    /// Where the field is that goes by this name or title. A lone field needs neither.
    pub fn place_of(&self, word: &str) -> Option<usize> {
        match word {
            "" => (self.fields.len() == 1).then_some(0),
            word => naming::place_of(&self.fields, word, |field| [&field.name, &field.title]),
        }
    }

    pub fn has_secret(&self) -> bool {
        self.fields.iter().any(|field| field.secret)
    }

    /// A checked answer as a person would read it, without its secrets.
    pub fn said(&self, answer: &[Filled]) -> String {
        let parts = answer.iter().filter_map(|Filled { field, values }| {
            let field = self.fields.iter().find(|known| known.name == *field)?;
            let value = match field.secret {
                true => SECRET.to_owned(),
                false => Vec::from_iter(values.iter().map(|it| field.label_of(it))).join(", "),
            };
            Some(if self.fields.len() > 1 { format!("{}: {value}", field.label()) } else { value })
        });
        parts.collect::<Vec<_>>().join("; ")
    }
}

impl Field {
    pub fn label(&self) -> &str {
        if self.title.is_empty() { &self.name } else { &self.title }
    }

    pub fn label_of<'a>(&'a self, value: &'a str) -> &'a str {
        self.alternatives.iter().find(|it| it.value == value).map_or(value, Alternative::label)
    }

    /// An alternative goes by its number only where that cannot be taken for another's name.
    pub fn is_numbered(&self) -> bool {
        let is_number = |word: &String| word.trim().parse::<usize>().is_ok();
        !self.alternatives.iter().any(|it| is_number(&it.value) || is_number(&it.title))
    }

    /// The values as the agent gets them, or else the rest of a sentence that begins with the field.
    pub fn check(&self, given: &[String]) -> Result<Vec<String>, String> {
        let given = Vec::from_iter(given.iter().filter(|value| !value.is_empty()));
        match (&given[..], self.kind()) {
            ([], _) if self.required && self.defaults.is_empty() => Err("needs a value".to_owned()),
            ([], _) => Ok(self.defaults.clone()),
            (_, FieldKind::Choices) => self.several(&given),
            ([value], _) => Ok(vec![self.one(value)?]),
            _ => Err("takes one value".to_owned()),
        }
    }

    fn one(&self, value: &str) -> Result<String, String> {
        let word = value.trim();
        match self.kind() {
            FieldKind::Choice | FieldKind::Choices => self.alternative(value),
            FieldKind::Boolean => match word.to_lowercase().as_str() {
                "true" | "yes" | "y" => Ok(true.to_string()),
                "false" | "no" | "n" => Ok(false.to_string()),
                _ => Err("takes yes or no".to_owned()),
            },
            FieldKind::Integer => {
                let number: i64 = word.parse().map_err(|_| "takes a whole number")?;
                self.bound(number as f64, "").map(|()| number.to_string())
            }
            FieldKind::Number => {
                let number = word.parse().ok().filter(|number: &f64| number.is_finite());
                let number = number.ok_or("takes a number")?;
                self.bound(number, "").map(|()| number.to_string())
            }
            FieldKind::Text | FieldKind::Unspecified => self.text(value).map(|()| value.to_owned()),
        }
    }

    fn several(&self, given: &[&String]) -> Result<Vec<String>, String> {
        let mut chosen = Vec::new();
        for value in given {
            let value = self.alternative(value)?;
            if !chosen.contains(&value) {
                chosen.push(value);
            }
            let is_other = |value: &&String| self.alternatives.iter().all(|it| it.value != **value);
            if chosen.iter().filter(is_other).count() > 1 {
                return Err("takes one value at most that is not on its list".to_owned());
            }
        }
        self.bound(chosen.len() as f64, " of its values").map(|()| chosen)
    }

    fn alternative(&self, value: &str) -> Result<String, String> {
        let all = &self.alternatives;
        let numbered = value.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let place = naming::place_of(all, value.trim(), |it| [&it.value, &it.title])
            .or(numbered.filter(|_| self.is_numbered()));
        match place.and_then(|place| all.get(place)) {
            Some(chosen) => Ok(chosen.value.clone()),
            None if self.takes_other => Ok(value.to_owned()),
            None => Err(format!("takes one of {}", list(all.iter().map(Alternative::label)))),
        }
    }

    fn text(&self, value: &str) -> Result<(), String> {
        self.bound(value.chars().count() as f64, " characters")?;
        let (format, what) = match self.format.as_str() {
            "email" => (r"^[^@\s]+@[^@\s]+$".to_owned(), "an e-mail address"),
            "uri" => (r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$".to_owned(), "a URL"),
            "date" => (format!("^{DATE}$"), "a date such as 2030-01-31"),
            "date-time" => (format!("^{DATE}T{TIME}$"), "a time such as 2030-01-31T09:00:00Z"),
            _ => Default::default(),
        };
        // What only JavaScript can read of a pattern is left to whoever asked.
        let misses = |pattern: &str| Regex::new(pattern).is_ok_and(|it| !it.is_match(value));
        if misses(&format) {
            Err(format!("takes {what}"))
        } else if misses(&self.pattern) {
            Err(format!("must match {}", self.pattern))
        } else {
            Ok(())
        }
    }

    fn bound(&self, amount: f64, unit: &str) -> Result<(), String> {
        match (self.minimum, self.maximum) {
            (Some(least), _) if amount < least => Err(format!("takes at least {least}{unit}")),
            (_, Some(most)) if amount > most => Err(format!("takes at most {most}{unit}")),
            _ => Ok(()),
        }
    }
}

impl Alternative {
    pub fn label(&self) -> &str {
        if self.title.is_empty() { &self.value } else { &self.title }
    }
}

fn list<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(kind: FieldKind, alternatives: &[&str]) -> Field {
        let alternative = |it: &&str| Alternative { value: it.to_string(), ..Default::default() };
        let alternatives = alternatives.iter().map(alternative).collect();
        Field { name: "f".into(), kind: kind.into(), alternatives, ..Field::default() }
    }

    fn taken(field: &Field, values: &[&str]) -> Option<String> {
        let values = Vec::from_iter(values.iter().map(|it| it.to_string()));
        field.check(&values).ok().map(|values| values.join("|"))
    }

    #[test]
    fn each_kind_takes_only_its_own() {
        use FieldKind::*;
        let port = Field { minimum: Some(1.0), maximum: Some(9.0), ..field(Integer, &[]) };
        let date = Field { format: "date".into(), ..field(Text, &[]) };
        let tag = Field { pattern: "^v[0-9]$".into(), ..field(Text, &[]) };
        let open = Field { takes_other: true, ..field(Choices, &["a", "b"]) };
        let cases: [(&Field, &[&str], Option<&str>); 17] = [
            (&port, &[" 07"], Some("7")),
            (&port, &["10"], None),
            (&port, &["1.5"], None),
            (&port, &["1", "2"], None),
            (&field(Number, &[]), &["NaN"], None),
            (&field(Boolean, &[]), &["Y"], Some("true")),
            (&date, &["2030-13-01"], None),
            (&date, &["2030-12-01"], Some("2030-12-01")),
            (&tag, &["v10"], None),
            (&field(Choice, &["Red", "Blue"]), &["blue"], Some("Blue")),
            (&field(Choice, &["Red", "Blue"]), &["2"], Some("Blue")),
            (&field(Choice, &["Red", "Blue"]), &["green"], None),
            (&field(Choice, &["5", "10"]), &["1"], None),
            (&open, &["b", "x", "B"], Some("b|x")),
            (&open, &["x", "y"], None),
            (&Field { required: true, ..port.clone() }, &[""], None),
            (&Field { required: true, defaults: vec!["3".into()], ..port.clone() }, &[], Some("3")),
        ];
        for (field, given, expected) in cases {
            assert_eq!(taken(field, given).as_deref(), expected, "{given:?} for {field:?}");
        }
    }
}

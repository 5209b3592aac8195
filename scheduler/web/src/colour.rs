//! Syntax colours for the lines that are in view.

use std::path::Path;
use std::sync::LazyLock;

use axum::Json;
use serde::Deserialize;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};
use tokio::task::spawn_blocking;

/// A longer line was written by a program, and would take long.
const LINE_BYTES: usize = 500;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The page's class for each scope. The first that fits the innermost scope counts.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "comment markup.quote"),
        ("string", "string markup.raw markup.inserted"),
        ("constant", "constant support.constant markup.deleted"),
        ("", "keyword.operator"),
        ("keyword", "keyword storage variable.language entity.name.tag markup.heading"),
        ("entity", "entity support variable.function"),
    ];
    let scopes = |(class, scopes): (&'static str, &'static str)| {
        scopes.split(' ').filter_map(move |scope| Some((Scope::new(scope).ok()?, class)))
    };
    classes.into_iter().flat_map(scopes).collect()
});

#[derive(Deserialize)]
pub struct Code {
    /// A file's path, or the language of a block of code.
    name: String,
    lines: Vec<String>,
}

/// Each line as its parts, each with its class.
type Coloured = Vec<Vec<(&'static str, String)>>;

/// `None` for a text that stays plain.
pub async fn colour(Json(texts): Json<Vec<Code>>) -> Json<Vec<Option<Coloured>>> {
    Json(spawn_blocking(move || texts.iter().map(coloured).collect()).await.unwrap_or_default())
}

fn syntax(name: &str) -> Option<&'static SyntaxReference> {
    let path = Path::new(name);
    let tokens = [path.file_name(), path.extension()].into_iter().flatten();
    tokens.filter_map(|token| SYNTAXES.find_syntax_by_token(token.to_str()?)).next()
}

fn coloured(Code { name, lines }: &Code) -> Option<Coloured> {
    let mut parser = ParseState::new(syntax(name)?);
    let mut stack = ScopeStack::new();
    let colour_line = |line: &String| {
        if line.len() > LINE_BYTES {
            return Some(vec![("", line.clone())]);
        }
        let line = format!("{line}\n");
        let changes = parser.parse_line(&line, &SYNTAXES).ok()?;
        let mut parts: Vec<(&str, String)> = Vec::new();
        for (range, change) in ScopeRangeIterator::new(&changes, &line) {
            stack.apply(change).ok()?;
            let (class, text) = (class(&stack), line[range].trim_end_matches('\n'));
            match parts.last_mut() {
                Some((last, joined)) if *last == class || text.is_empty() => *joined += text,
                _ => parts.push((class, text.to_owned())),
            }
        }
        Some(parts)
    };
    lines.iter().map(colour_line).collect()
}

fn class(stack: &ScopeStack) -> &'static str {
    let fitting = |&scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(scope));
    stack.scopes.iter().rev().find_map(fitting).map_or("", |(_, class)| class)
}

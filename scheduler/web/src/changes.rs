//! A task's patch, as the files that a person reviews.

use async_stream::try_stream;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use diffy::binary::{BinaryBlockKind, BinaryPatch};
use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet};
use diffy::{Hunk, Line};
use lanes_client::{Client, text};
use lanes_proto::patch::{header, sections};
use lanes_proto::v1::{Diff, Environment, TaskRequest};
use lanes_setup::home::Home;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use xxhash_rust::xxh3::xxh3_64;

use crate::lines::respond;
use crate::views::connection;

const PICTURE_BYTES: u64 = 2 << 20;
/// None of these can run a script or fetch anything.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Deserialize)]
pub struct Look {
    task: String,
    /// 0 for the whole task.
    turn: u32,
    /// The stamp of what the page has, which is then not sent again.
    known: String,
}

/// Its hidden characters are spelled out.
#[derive(Default, Serialize)]
struct File {
    path: String,
    /// Set if it was renamed.
    old_path: Option<String>,
    status: &'static str,
    /// What its lines do not show, such as a new mode.
    facts: Vec<String>,
    added: usize,
    removed: usize,
    hunks: Vec<Lines>,
    /// As a `data:` URL.
    picture: Option<String>,
    /// Changes whenever the file's part of the patch does.
    stamp: String,
}

#[derive(Serialize)]
struct Lines {
    old_start: usize,
    new_start: usize,
    /// The function that it is in.
    within: String,
    /// Each starts with a space, `+`, `-`, or `\` for a remark on the line before.
    lines: Vec<String>,
}

pub async fn changes(State(home): State<Home>, Json(look): Json<Look>) -> Response {
    respond(try_stream! {
        let Look { task, turn, known } = look;
        let request = TaskRequest { task, turn, environment: Some(Environment::current()), stat: false };
        let diff = connection(&home).await?.call(Client::get_diff, request).await?;
        yield spawn_blocking(move || drawn(&diff, &known)).await?;
    })
}

fn drawn(diff: &Diff, known: &str) -> Value {
    let patch = if diff.raw_patch.is_empty() { diff.patch.as_bytes() } else { &diff.raw_patch };
    let mut remarks: Vec<_> = diff.remarks.iter().map(|remark| text::visible(remark)).collect();
    if !diff.others.is_empty() {
        let others = text::visible_line(&diff.others.join(", "));
        remarks.push(format!(
            "Others worked in this checkout too, so some edits may be theirs: {others}."
        ));
    }
    if diff.truncated {
        remarks.push("The patch passed 32 MiB, and the rest of it is not shown.".into());
    }
    let stamp = stamp(patch);
    let files: Option<Vec<_>> = (stamp != known).then(|| sections(patch).map(file).collect());
    json!({ "files": files, "remarks": remarks, "stamp": stamp })
}

fn stamp(bytes: &[u8]) -> String {
    format!("{:x}", xxh3_64(bytes))
}

/// Each file is parsed by itself, so that one that was cut hides no other.
fn file(section: &[u8]) -> File {
    let file = match PatchSet::parse_bytes(section, ParseOptions::gitdiff()).next() {
        Some(Ok(patch)) => parsed(&patch),
        _ => File {
            path: shown(header(section)),
            status: "modified",
            facts: vec!["its part of the patch cannot be read".into()],
            ..File::default()
        },
    };
    File { stamp: stamp(section), ..file }
}

fn parsed(patch: &FilePatch<[u8]>) -> File {
    // Past `a/` or `b/`, which the names of a rename do not have.
    let inside = |path: &[u8]| shown(path.get(2..).unwrap_or_default());
    let (status, path, old_path) = match patch.operation() {
        FileOperation::Create(path) => ("added", inside(path), None),
        FileOperation::Delete(path) => ("deleted", inside(path), None),
        FileOperation::Modify { modified, .. } => ("modified", inside(modified), None),
        FileOperation::Rename { from, to } => ("renamed", shown(to), Some(shown(from))),
        FileOperation::Copy { from, to } => ("copied", shown(to), Some(shown(from))),
    };
    let mut file = File { status, path, old_path, ..File::default() };
    file.facts.extend(mode(patch.old_mode(), patch.new_mode()).map(str::to_owned));
    match patch.patch() {
        PatchKind::Text(text) => file.hunks = text.hunks().iter().map(lines).collect(),
        PatchKind::Binary(binary) => file.add_binary(binary),
    }
    let all = || file.hunks.iter().flat_map(|hunk| &hunk.lines);
    let count = |sign| all().filter(|line| line.starts_with(sign)).count();
    let (added, removed) = (count('+'), count('-'));
    // Only a file with no lines has a hunk that starts at 0.
    if status == "modified" && file.hunks.iter().any(|hunk| hunk.new_start == 0) {
        file.facts.push("emptied".into());
    }
    if matches!(status, "added" | "deleted")
        && file.hunks.is_empty()
        && patch.patch().as_text().is_some()
    {
        file.facts.push("empty".into());
    }
    File { added, removed, ..file }
}

fn mode(old: Option<&FileMode>, new: Option<&FileMode>) -> Option<&'static str> {
    Some(match (old, new.or(old)?) {
        (_, FileMode::Symlink) => "symbolic link",
        (_, FileMode::Gitlink) => "submodule",
        (Some(FileMode::Regular), FileMode::Executable) => "made executable",
        (Some(FileMode::Executable), FileMode::Regular) => "no longer executable",
        (None, FileMode::Executable) => "executable",
        _ => return None,
    })
}

impl File {
    fn add_binary(&mut self, binary: &BinaryPatch) {
        let size = match binary {
            BinaryPatch::Full { forward, .. } if forward.kind == BinaryBlockKind::Literal => {
                Some(forward.data.size).filter(|&size| size > 0)
            }
            _ => None,
        };
        let Some(size) = size else { return self.facts.push("binary".into()) };
        self.facts.push(format!("binary, {}", text::count(size, "byte")));
        let kind = mime_guess::from_path(&self.path).first_raw();
        if let Some(kind) = kind.filter(|kind| PICTURES.contains(kind) && size <= PICTURE_BYTES)
            && let Ok(content) = binary.apply(&[])
        {
            self.picture = Some(format!("data:{kind};base64,{}", BASE64_STANDARD.encode(content)));
        }
    }
}

fn lines(hunk: &Hunk<[u8]>) -> Lines {
    let signed = hunk.lines().iter().map(|line| match *line {
        Line::Context(text) => (' ', text),
        Line::Insert(text) => ('+', text),
        Line::Delete(text) => ('-', text),
    });
    // Line ends are spelled out only where they differ from one line to the next.
    let is_crlf = signed.clone().all(|(_, text)| text.ends_with(b"\r\n") || !text.ends_with(b"\n"));
    let end: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
    let mut lines = Vec::new();
    for (sign, whole) in signed {
        let text = whole.strip_suffix(end);
        lines.push(format!(
            "{sign}{}",
            text::visible(&String::from_utf8_lossy(text.unwrap_or(whole)))
        ));
        lines.extend(text.is_none().then(|| "\\No line end".to_owned()));
    }
    Lines {
        old_start: hunk.old_range().start(),
        new_start: hunk.new_range().start(),
        within: shown(hunk.function_context().unwrap_or_default().trim_ascii()),
        lines,
    }
}

fn shown(bytes: &[u8]) -> String {
    text::visible_line(&String::from_utf8_lossy(bytes))
}

//! Reads a prompt and its files.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use lanes_proto::PROMPT_LIMIT;
use lanes_proto::v1::{File, Prompt};

use super::{args, output};

/// `text` is the prompt itself, or `-` for standard input.
pub fn read(text: &str, files: &[PathBuf]) -> Result<Prompt> {
    let text = if text == "-" { standard_input()? } else { text.to_owned() };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    ensure!(!text.trim().is_empty(), "the prompt is empty; say what the agent should do");
    let mut prompt = Prompt { text, files: Vec::new() };
    for path in files {
        let file = attach(path, PROMPT_LIMIT.saturating_sub(prompt.size()));
        prompt.files.push(file.with_context(|| format!("cannot attach {}", path.display()))?);
    }
    Ok(prompt)
}

pub fn standard_input() -> Result<String> {
    if io::stdin().is_terminal() {
        output::remark("Type it, then Ctrl-D.");
    }
    let bytes = at_most(PROMPT_LIMIT, io::stdin()).context("cannot take the prompt")?;
    let (text, _, damaged) = UTF_8.decode(&bytes);
    ensure!(
        !damaged && !text.contains('\0'),
        "the prompt is not text; save it as UTF-8, or attach it with --file"
    );
    Ok(text.into_owned())
}

fn attach(path: &Path, room: usize) -> Result<File> {
    let mut data = at_most(room, fs::File::open(path)?)?;
    if Encoding::for_bom(&data).is_some()
        && let (text, _, false) = UTF_8.decode(&data)
    {
        data = text.into_owned().into_bytes();
    }
    // Source files have all kinds of endings, and `.ts` is also a kind of video.
    let guess = mime_guess::from_path(path).first_or_octet_stream();
    let is_text = !data.contains(&0) && str::from_utf8(&data).is_ok();
    let keeps_type =
        guess.type_() == "text" || guess.type_() == "image" || guess.subtype() == "pdf";
    let mime_type = if is_text && !keeps_type { "text/plain" } else { guess.essence_str() };
    Ok(File { path: args::absolute(path)?, mime_type: mime_type.into(), data: data.into() })
}

fn at_most(limit: usize, source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= limit,
        "a prompt with its files may hold {} MiB; name a large file's path in the prompt instead",
        PROMPT_LIMIT >> 20
    );
    Ok(bytes)
}

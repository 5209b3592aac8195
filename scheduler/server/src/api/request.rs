//! Checks on the parts of a request, made before anything is stored.

use std::collections::BTreeMap;
use std::path::Path;

use lanes_proto::PROMPT_LIMIT;
use lanes_proto::v1::{Checkout, Environment, Prompt, SubmitRequest, Timeouts};
use prost::Message;

use crate::error::{Result, reject};
use lanes_core::{RequestId, Spec, TaskId};
use lanes_git::{checkout_root, repository};
use lanes_proto::Timeout;
use lanes_setup::config::millis;

const NAME_LIMIT: usize = 64;
const TITLE_LIMIT: usize = 80;
const REQUEST_ID_LIMIT: usize = 256;

pub fn prompt(prompt: Prompt) -> Result<Prompt> {
    if prompt.size() > PROMPT_LIMIT {
        reject!(
            ResourceExhausted,
            "the prompt and its files come to {} bytes, and the limit is {} MiB",
            prompt.size(),
            PROMPT_LIMIT >> 20
        );
    }
    if prompt.text.trim().is_empty() {
        reject!(InvalidArgument, "the prompt is empty");
    }
    Ok(prompt)
}

/// The start of a prompt, on one line.
pub fn title(prompt: &str) -> String {
    lanes_client::text::start(prompt, TITLE_LIMIT)
}

/// A name must be safe to paste into the commands that Lanes suggests.
pub fn name(name: &str) -> Result<()> {
    let plain = |c: char| {
        c.is_ascii_alphanumeric()
            || "-_.".contains(c)
            || !(c.is_ascii() || c.is_control() || c.is_whitespace())
    };
    if name.chars().count() > NAME_LIMIT || name.starts_with(['-', '.']) || !name.chars().all(plain)
    {
        reject!(
            InvalidArgument,
            "a task's name is at most {NAME_LIMIT} letters, digits, `-`, `_` and `.`, and starts with neither `-` nor `.`"
        );
    }
    Ok(())
}

/// The one that the client chose, or else a new one.
pub fn task_id(given: &str) -> Result<TaskId> {
    match given.parse::<TaskId>() {
        _ if given.is_empty() => Ok(TaskId(fastrand::u64(..1 << TaskId::BITS))),
        Ok(id) if id.0 >> TaskId::BITS == 0 && id.to_string() == given => Ok(id),
        _ => reject!(InvalidArgument, "a task's id is twelve lower-case hexadecimal digits"),
    }
}

pub fn fork(request: &SubmitRequest) -> Result<()> {
    let SubmitRequest { harness, directory, in_task, session_id, handoff_from, base, .. } = request;
    let is_placed = [harness, directory, in_task, session_id, handoff_from, base]
        .iter()
        .any(|given| !given.is_empty())
        || matches!(request.checkout(), Checkout::Shared | Checkout::Exclusive);
    if is_placed && !request.fork_of.is_empty() {
        reject!(
            InvalidArgument,
            "a fork has its source's harness and files, in a worktree of its own; it takes no other harness, place or base"
        );
    }
    Ok(())
}

/// Names for a task that was given none, the best first. The last holds its id, so it is free.
pub fn names(title: &str, id: TaskId) -> [String; 3] {
    // Within a word, many scripts have marks that are not letters.
    let words = title.split(|c: char| c.is_control() || (c.is_ascii() && !c.is_alphanumeric()));
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| !word.is_empty()).take(3);
    let slug: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(24).collect();
    let slug = if slug.is_empty() { "task" } else { slug.trim_end_matches('-') };
    let id = id.to_string();
    [slug.to_owned(), format!("{slug}-{}", &id[..4]), format!("{slug}-{id}")]
}

/// `content` is the request less what may differ between two tries of it.
pub fn request_id(id: &str, content: &impl Message) -> Result<Option<RequestId>> {
    if id.len() > REQUEST_ID_LIMIT {
        reject!(InvalidArgument, "a request id is at most {REQUEST_ID_LIMIT} bytes");
    }
    Ok((!id.is_empty()).then(|| RequestId {
        id: id.to_owned(),
        content: xxhash_rust::xxh3::xxh3_64(&content.encode_to_vec()),
    }))
}

pub fn duration(duration: Option<prost_types::Duration>, what: &str) -> Result<Option<u64>> {
    match duration.map(std::time::Duration::try_from).transpose() {
        Ok(duration) => Ok(duration.map(millis)),
        Err(_) => reject!(InvalidArgument, "`{what}` cannot be negative"),
    }
}

pub fn timeouts(timeouts: Option<Timeouts>) -> Result<BTreeMap<Timeout, u64>> {
    let timeouts = timeouts.unwrap_or_default();
    let mut given = BTreeMap::new();
    for &name in Timeout::ALL {
        given.extend(duration(timeouts.get(name), "timeouts")?.map(|limit| (name, limit)));
    }
    Ok(given)
}

pub fn environment(mut environment: Option<Environment>) -> Result<Option<Environment>> {
    let unusable = |(name, value): (&std::ffi::OsStr, &std::ffi::OsStr)| {
        name.as_encoded_bytes().contains(&0) || value.as_encoded_bytes().contains(&0)
    };
    if environment.iter().flat_map(Environment::pairs).any(unusable) {
        reject!(InvalidArgument, "the environment holds a NUL byte, which no process can be given");
    }
    let servers = environment.iter().flat_map(|environment| &environment.mcp_servers);
    if let Some(server) = servers.into_iter().find(|it| it.command.is_empty() == it.url.is_empty())
    {
        reject!(InvalidArgument, "the MCP server `{}` needs a command or a URL", server.name);
    }
    environment.iter_mut().for_each(Environment::forget_repository);
    Ok(environment.filter(|environment| environment.pairs().next().is_some()))
}

/// The real path of a directory that exists.
pub fn directory(path: &str) -> Result<String> {
    if !Path::new(path).is_absolute() {
        reject!(InvalidArgument, "the directory must be an absolute path, and `{path}` is not");
    }
    match Path::new(path)
        .canonicalize()
        .map(|real| (real.is_dir(), real.into_os_string().into_string()))
    {
        Ok((true, Ok(real))) => Ok(real),
        Ok((true, Err(_))) => {
            reject!(InvalidArgument, "the real path of {path} is not UTF-8, which ACP requires")
        }
        Ok((false, _)) => reject!(InvalidArgument, "{path} is not a directory"),
        Err(error) => reject!(InvalidArgument, "cannot use the directory {path}: {error}"),
    }
}

/// Fills in where the task's directory really is, and in which checkout.
pub fn locate(mut spec: Spec) -> Result<Spec> {
    if spec.handoff_from.is_some() && !Path::new(&spec.directory).exists() {
        reject!(
            InvalidArgument,
            "{} no longer exists; say with -C where the work is now",
            spec.directory
        );
    }
    spec.directory = directory(&spec.directory)?;
    spec.root = checkout_root(&spec.directory);
    let repository = spec.root.as_deref().and_then(repository);
    spec.repository = repository.map(|path| path.to_string_lossy().into_owned());
    Ok(spec)
}

/// A size that the client chose, or the default, up to a thousand.
pub fn page_size(chosen: u32, default: u32) -> u32 {
    if chosen == 0 { default } else { chosen.min(1000) }
}

/// A turn's number, where 0 means none.
pub fn seq(turn: u32) -> Option<u32> {
    (turn > 0).then_some(turn)
}

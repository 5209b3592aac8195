//! The points at which a harness's module may step in. None of them does I/O of its own.

mod facts;

use std::env::split_paths;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lanes_proto::v1::Environment;
use lanes_proto::worker::{Launch, Outcome};
use serde_json::Value;

pub use facts::{Asking, Facts, HeadStart};

use crate::failure::looping;
use crate::records::Records;
use crate::spending::Spend;

/// What a dialect is made from.
pub struct Setting<'a> {
    pub facts: &'static Facts,
    pub launch: &'a Launch,
    /// The adapter's, before [`Dialect::start`].
    pub environment: &'a Environment,
    pub records: Rc<dyn Records>,
}

impl Setting<'_> {
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.environment.get(name).filter(|value| !value.is_empty());
        value.map(|value| value.to_string_lossy().into_owned())
    }

    pub fn home(&self) -> PathBuf {
        PathBuf::from(self.environment.get("HOME").unwrap_or_default())
    }

    /// The folder that `variable` names, or else the `usual` one under the home folder.
    pub fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        match self.environment.get(variable).filter(|folder| !folder.is_empty()) {
            Some(folder) => PathBuf::from(&self.launch.directory).join(folder),
            None => self.home().join(usual),
        }
    }

    /// The command's program, unless that is a script or a version manager's shim, or has a relative
    /// path. Those may run something else in each directory.
    pub fn native_program(&self) -> Option<PathBuf> {
        let program = Path::new(self.launch.command.first()?);
        let directory = Path::new(&self.launch.directory);
        let folders = split_paths(self.environment.get("PATH").unwrap_or_default());
        let mut paths = folders.map(|folder| folder.join(program));
        let path = paths.find(|path| self.records.length(&directory.join(path)) > 0)?;
        let (real, mut start) = (self.records.real_path(&path), [0; 2]);
        self.records.open(&real, 0)?.read_exact(&mut start).ok()?;
        let is_shim =
            real.file_stem() != program.file_stem() || path.iter().any(|it| it == "shims");
        (path.is_absolute() && !is_shim && start != *b"#!").then_some(real)
    }

    pub fn is_in_checkout(&self, folder: &Path) -> bool {
        let mut marks = folder.ancestors().flat_map(|it| [it.join(".git"), it.join(".git/HEAD")]);
        marks.any(|file| !self.records.text(&file).is_empty())
    }

    /// Where [`Start::files`] may put a file of this name.
    pub fn own_file(&self, name: &str) -> PathBuf {
        PathBuf::from(&self.launch.task_folder).join(name)
    }

    /// Has Node load a script into the adapter, and into nothing that this starts.
    pub fn preloading(&self, name: &str, script: &str) -> Start {
        let file = self.own_file(name);
        let own_options = self.variable("NODE_OPTIONS").unwrap_or_default();
        let quoted = file.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
        let variables = vec![
            ("NODE_OPTIONS".into(), format!("{own_options} --require \"{quoted}\"")),
            ("LANES_NODE_OPTIONS".into(), own_options),
        ];
        Start { variables, files: vec![(file, preload(script))], ..Start::default() }
    }

    /// Whether the task's policy needs the agent to ask.
    pub fn must_ask(&self) -> bool {
        self.launch.policy().needs_asking()
    }
}

/// A script for `NODE_OPTIONS` or `BUN_OPTIONS`, which it sets back to the same with `LANES_` before.
pub fn preload(script: &str) -> String {
    [include_str!("own-options.cjs"), script].concat()
}

/// What a harness needs beyond its command and the task's environment.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// They follow the command's own.
    pub arguments: Vec<String>,
    /// Set on top of all others.
    pub variables: Vec<(String, String)>,
    /// Written first, with their folders, for the person's eyes only. Each is in the task's folder.
    pub files: Vec<(PathBuf, String)>,
}

/// What choosing one option of a permission request does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effect {
    /// What it covers, and how long it lasts.
    pub words: String,
    /// It is one of several alternatives, or changes the mode: only a person may choose it.
    pub by_name_only: bool,
}

impl Effect {
    /// An option that a policy, or a plain `approve` or `deny`, may take.
    pub fn plain(words: &str) -> Self {
        Self { words: words.to_owned(), by_name_only: false }
    }

    pub fn by_name(words: &str) -> Self {
        Self { words: words.to_owned(), by_name_only: true }
    }
}

/// What a form's schema does not say of one of its fields.
#[derive(Clone, Debug, Default)]
pub struct FieldTraits {
    pub is_secret: bool,
    pub other: Option<Other>,
}

/// How a field with choices takes an answer that is none of them.
#[derive(Clone, Debug, Default)]
pub struct Other {
    /// The field that takes it instead, and is not shown.
    pub field: Option<String>,
    /// The choice that stands for it, and is not shown.
    pub choice: Option<String>,
}

/// When a dialect is asked what came of a turn's steers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hindsight {
    /// The prompt is answered, and the agent lives on.
    TurnEnded,
    /// None of its processes is left.
    AgentGone,
}

/// What an adapter should have sent, and never will.
#[derive(Clone, Debug, PartialEq)]
pub enum Interjection {
    /// A request or notification, to be taken as the adapter's own.
    Message(Value),
    /// The response to the open prompt, less its id. The adapter can take no further prompt.
    Settle(Value),
}

/// Sees the raw messages of one adapter. The defaults take an agent at its word.
pub trait Dialect {
    fn facts(&self) -> &'static Facts;

    /// Asked once, before the adapter is started.
    fn start(&self) -> Start {
        Start::default()
    }

    /// Sees, and may change, a request before it is sent. `session/prompt` begins a turn.
    fn request(&mut self, _method: &str, _params: &mut Value) {}

    /// The method by which that request is sent. The other hooks know it by its usual name.
    fn serves_as(&self, method: &'static str) -> &'static str {
        method
    }

    /// Sees, and may change, the whole response to that request. An `error` outranks a `result`.
    fn response(&mut self, _method: &str, _frame: &mut Value) {}

    /// Sees, and may change, each request and notification of the agent's, before anything else
    /// does. `null` is dropped.
    fn incoming(&mut self, _frame: &mut Value) {}

    /// Sees, and may change, an update of the session, replays included. `null` is dropped.
    fn update(&mut self, _update: &mut Value) {}

    /// Sees a line of the adapter's standard error, before any output that was written after it.
    fn logged(&mut self, _line: &str) {}

    /// The effect of one of the `options` in a permission request, where its kind does not say it.
    fn effect(&self, _request: &Value, _option: &Value) -> Option<Effect> {
        None
    }

    /// Learns which of its `options` answered a permission request; `null` if it was cancelled.
    fn answered(&mut self, _request: &Value, _option: &Value) {}

    /// Reads the field `name` among the `properties` of a question.
    fn field(&self, _properties: &Value, _name: &str) -> FieldTraits {
        FieldTraits::default()
    }

    /// Whether a steer may be sent now. It is asked again whenever the agent has sent something.
    fn is_steerable(&self) -> bool {
        true
    }

    /// The words of this turn's steers that the model is proven not to have got, and never to get.
    fn unheard_steers(&mut self, _when: Hindsight) -> Vec<String> {
        Vec::new()
    }

    /// Whether to call [`Self::tick`] about once a second, while a prompt is open.
    fn wants_ticks(&self) -> bool {
        false
    }

    fn tick(&mut self) -> Vec<Interjection> {
        Vec::new()
    }

    /// What the model's calls have used since this was last asked, which is whenever the agent has
    /// sent more than words, and when it has gone. What it gives with the first prompt is history,
    /// and is dropped. `None` takes the `usage` in a prompt's answer.
    fn spent(&mut self) -> Option<Spend> {
        None
    }

    /// The outcome of a JSON-RPC error, where the usual reading would be wrong.
    fn error(&mut self, _method: &str, error: &Value) -> Option<Outcome> {
        looping(error)
    }
}

/// The dialect of a harness with no oddities.
pub struct Plain(pub &'static Facts);

impl Dialect for Plain {
    fn facts(&self) -> &'static Facts {
        self.0
    }
}

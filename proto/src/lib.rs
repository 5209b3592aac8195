//! The gRPC interfaces of Lanes. The comments in the `.proto` files are their reference.

mod codec;
mod environment;
mod form;
pub mod json;
pub mod naming;
pub mod patch;
mod socket;
mod timeout;
mod words;

pub use environment::LIMITS;
pub use form::SECRET;
pub use socket::connect;
pub use timeout::Timeout;
pub use words::Word;

#[allow(clippy::large_enum_variant)]
mod generated {
    pub mod v1 {
        tonic::include_proto!("lanes.v1");
    }
    pub mod worker {
        pub mod v1 {
            tonic::include_proto!("lanes.worker.v1");
        }
    }
}

/// `lanes.v1`, the public interface.
pub use generated::v1;
/// `lanes.worker.v1`, between the scheduler and its workers.
pub use generated::worker::v1 as worker;

/// Both packages with their imports and comments, as an encoded `FileDescriptorSet`.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Changes whenever a scheduler could misread a worker or its journal.
pub const WORKER_PROTOCOL: u32 = 1;

/// The most that a prompt and its files may hold.
pub const PROMPT_LIMIT: usize = 16 << 20;

/// A task's set-ups and checks are numbered from here, far above its turns.
pub const FIRST_JOB: u32 = 1_000_000_001;

/// How many ports a task has, from `LANES_PORT` on.
pub const PORTS_OF_A_TASK: u16 = 10;

/// The largest gRPC message: a result holds up to 32 MiB of output twice.
pub const MESSAGE_LIMIT: usize = 80 << 20;

impl v1::State {
    /// Whether a turn in this state has ended.
    pub fn is_final(self) -> bool {
        use v1::State::*;
        matches!(self, Completed | Failed | Interrupted | SessionLost | Cancelled)
    }
}

impl v1::Policy {
    /// Whether it needs the agent to ask before it acts.
    pub fn needs_asking(self) -> bool {
        matches!(self, Self::Ask | Self::Reads | Self::None)
    }
}

impl v1::Turn {
    /// Whether it is a set-up or a check.
    pub fn is_job(&self) -> bool {
        self.seq >= FIRST_JOB
    }

    /// `start_time`, in a form that can be compared.
    pub fn started(&self) -> Option<std::time::SystemTime> {
        self.start_time?.try_into().ok()
    }
}

impl v1::Prompt {
    /// What counts against [`PROMPT_LIMIT`].
    pub fn size(&self) -> usize {
        self.text.len() + self.files.iter().map(|file| file.data.len()).sum::<usize>()
    }
}

impl worker::Outcome {
    pub fn new(state: v1::State, cause: v1::Cause, detail: impl Into<String>) -> Self {
        Self { state: state.into(), cause: cause.into(), detail: detail.into(), ..Self::default() }
    }

    pub fn failed(cause: v1::Cause, detail: impl Into<String>) -> Self {
        Self::new(v1::State::Failed, cause, detail)
    }
}

/// `$5.00`, and `$0.0042` where cents would hide it.
pub fn dollars(amount: f64) -> String {
    let places = if amount > 0.0 && amount < 0.1 { 4 } else { 2 };
    format!("${amount:.places$}")
}

/// `8G`, `1.5G`, `640M`: in powers of 1,024, and as the config takes it.
pub fn size(bytes: u64) -> String {
    let units = [(40, 'T'), (30, 'G'), (20, 'M')];
    let (shift, unit) =
        units.into_iter().find(|(shift, _)| bytes >> shift > 0).unwrap_or((10, 'K'));
    let amount = bytes as f64 / (1u64 << shift) as f64;
    let number = format!("{amount:.*}", usize::from(amount < 100.0));
    format!("{}{unit}", number.trim_end_matches(".0"))
}

/// Whether a message holds a report as whole lines. "Not safe" does not repeat "safe".
pub fn repeats(message: &str, report: &str) -> bool {
    format!("\n{}\n", message.trim()).contains(&format!("\n{}\n", report.trim()))
}

/// The request headers that say where a turn came from.
pub mod headers {
    pub const TRACEPARENT: &str = "traceparent";
    /// A `lanes` command's process id and the time it began, which make its span.
    pub const COMMAND: &str = "lanes-command";
}

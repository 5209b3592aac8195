//! Shorthand for what scenarios ask about turns again and again.

use serde_json::Value;

use super::{Home, Setup};

impl Home {
    /// With these lines under `[timeouts]`.
    pub fn with_timeouts(timeouts: &str) -> Self {
        Self::with(Setup { config: format!("[timeouts]\n{timeouts}"), ..Setup::default() })
    }

    /// Gives these flags to the copies of the scripted agent that start from now on.
    pub fn agent_flags(&self, flags: &[&str]) {
        self.agent.set_flags(flags).expect("a writable agent folder");
    }

    /// Starts a task, and waits until its agent has played `steps` and hangs.
    #[track_caller]
    pub fn start_hanging(&self, name: &str, steps: &str) {
        self.start(name, &format!("{steps}\nnote {name}-hangs; hang"));
        self.until_noted(&format!("{name}-hangs"));
        self.until_state(name, "running");
    }

    /// Queues a further turn, without following it.
    #[track_caller]
    pub fn queue(&self, task: &str, script: &str) {
        self.ok(&["send", "-d", task, script]);
    }

    #[track_caller]
    pub fn turn(&self, task: &str, seq: usize) -> Value {
        self.show(task)["turns"][seq - 1].take()
    }

    /// Each turn's state, with its cause or what it waits for after a slash.
    #[track_caller]
    pub fn states(&self, task: &str) -> Vec<String> {
        let state = |turn: &Value| {
            let words = ["state", "cause", "waiting_for"].map(|key| turn[key].as_str());
            words.into_iter().flatten().collect::<Vec<_>>().join("/")
        };
        self.show(task)["turns"].as_array().into_iter().flatten().map(state).collect()
    }

    /// [`Self::states`], once the task has settled.
    #[track_caller]
    pub fn outcomes(&self, task: &str) -> Vec<String> {
        self.run(&["wait", task]);
        self.states(task)
    }

    /// The id of the task's oldest pending approval, once it has one.
    #[track_caller]
    pub fn until_approval(&self, task: &str) -> String {
        let oldest = || Some(self.json(&["approvals", task])[0]["id"].as_str()?.to_owned());
        self.until_some(&format!("{task} to ask for approval"), oldest)
    }

    /// Waits for the slow work that no command shows or waits for.
    #[track_caller]
    pub fn until_no_chores(&self) {
        let database = rusqlite::Connection::open(self.paths.database()).expect("a database");
        let chores = || database.query_row("SELECT count(*) FROM chores", [], |row| row.get(0));
        self.until("every chore to end", || chores() == Ok(0));
    }

    /// Those of the agent's copies, and of what they started, that are alive.
    pub fn survivors(&self) -> Vec<u32> {
        let pids = self.ledger().pids();
        let alive = self.processes();
        alive.iter().map(|process| process.pid).filter(|pid| pids.contains(pid)).collect()
    }
}

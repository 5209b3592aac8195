//! Several tasks of one real harness at once.

use lanes_tests::home::Signal;
use lanes_tests::real::{Harness, Rig};

use super::ENDLESS;

pub fn tasks_run_queue_and_stop_without_touching_each_other(harness: Harness) {
    let rig = Rig::new(harness);
    rig.write_config(&format!("lanes = 2\n[harness.{}]\nmax_concurrent = 3", harness.name()));
    let gated = "script: sh 'touch b-waits; until [ -e go ]; do sleep 0.1; done'; say Burrowed.";

    // A runs a long tool, with a client attached.
    let mut client = rig.spawn(&["run", "-n", "a", &format!("script: say Aardvark.; {ENDLESS}")]);
    rig.until_made("a", "started");
    rig.until("A's tool", || rig.agent_processes().iter().any(|process| process.name == "tail"));
    let processes_of_a = rig.agent_processes();

    // B starts and completes meanwhile. Its second turn then fills the other lane.
    rig.begin("b", &[], "say Badger.");
    assert_eq!(rig.ends("b", "completed")["text"], "Badger.");
    rig.ok(&["send", "-d", "b", gated]);
    rig.until_made("b", "b-waits");
    let worker_of_b = rig.worker_pid("b");

    rig.begin("c", &[], "say Coyote.");
    let c = rig.show("c");
    assert_eq!((&c["state"], &c["waiting_for"]), (&"queued".into(), &"lane".into()), "{c:#}");

    // The client of A is killed, and A goes on.
    client.signal(Signal::SIGKILL);
    client.finish();
    assert_eq!(rig.show("a")["state"], "running");
    let alive = || processes_of_a.iter().filter(|process| rig.is_alive(process.pid));
    assert!(alive().any(|process| process.name == "tail"));

    // Interrupting A leaves no process of A's, and B untouched.
    rig.ok(&["interrupt", "a"]);
    assert_eq!(alive().count(), 0, "{}", rig.account());
    rig.ends("a", "interrupted");
    assert_eq!((&rig.show("b")["state"], rig.worker_pid("b")), (&"running".into(), worker_of_b));
    std::fs::write(rig.file("go"), "").unwrap();
    let b = rig.ends("b", "completed");
    assert_eq!(
        (&b["text"], &b["tool_calls"][0]["status"]),
        (&"Burrowed.".into(), &"completed".into())
    );
    assert_eq!(rig.ends("c", "completed")["text"], "Coyote.");

    // A's follow-up reaches the model with A's history and none of B's.
    rig.follow_up("a", "say Again.", "completed");
    let request = rig.model.request_for("Again.").unwrap();
    assert!(request.mentions("Aardvark."));
    assert!(!["Badger.", "Burrowed.", "Coyote."].iter().any(|word| request.mentions(word)));
}

//! A turn that only repeats itself ends. The worker's own tests try many more shapes.

use lanes_tests::home::Home;

/// A turn that is not caught ends `hard_timeout` instead.
fn run(home: &Home, name: &str, script: &str) -> Vec<String> {
    home.run(&["run", "-n", name, "--timeout", "hard=10s", script]);
    home.states(name)
}

#[test]
fn the_same_call_with_the_same_result_is_a_loop_and_the_next_turn_works() {
    let home = Home::new();
    assert_eq!(run(&home, "a", "repeat every=10ms sh 'echo same'"), ["failed/looping"]);
    assert!(home.turn("a", 1)["message"].to_string().contains("echo same"));
    assert_eq!(home.ok(&["send", "-q", "a", "say again"]), "again");
}

#[test]
fn the_same_text_again_and_again_is_a_loop() {
    let script = "repeat every=80ms say 'Let me try that again. '";
    assert_eq!(run(&Home::new(), "a", script), ["failed/looping"]);
}

#[test]
fn a_command_rerun_between_edits_and_a_commands_own_output_are_no_loop() {
    let home = Home::new();
    let round = |n| {
        format!(
            "tool e kind=edit path=f old={n} new=x; tool-end e; tool t; tool-end t output=red\n"
        )
    };
    assert_eq!(run(&home, "a", &(0..40).map(round).collect::<String>()), ["completed"]);
    home.ok(&["run", "-a", "shell", "for n in $(seq 40); do echo the same; sleep 0.01; done"]);
}

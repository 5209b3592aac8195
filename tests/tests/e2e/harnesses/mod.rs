//! Real harnesses and the scripted model, through the `lanes` command.
//!
//! `cargo xtask e2e` runs Pi and Codex. `cargo xtask harnesses` adds the ignored ones.

mod oddities;
mod sessions;
mod side_by_side;
mod turns;

use serde_json::Value;

/// A tool call that makes the file `started` and never ends.
const ENDLESS: &str = "sh 'touch started; tail -f /dev/null'";
/// Claude as it comes asks about some calls.
const UNATTENDED: &[&str] = &["--approve", "all"];

#[track_caller]
fn assert_holds(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "no {part:?} in {text}");
}

/// A module of tests for one harness: those that all share, then its own.
macro_rules! suite {
    ($name:ident, $harness:ident, $when:meta, [$($file:ident::$own:ident),*]) => {
        suite!(@tests $name, $harness, $when,
            turns::runs_a_tool_and_takes_files_and_mcp_servers,
            turns::obeys_approvals_and_keeps_its_mode_and_model_over_a_reload,
            turns::an_interrupt_leaves_no_process_and_a_follow_up_works,
            turns::model_errors_fail_their_turns_and_keep_the_session,
            sessions::a_killed_worker_loses_no_history,
            sessions::a_deleted_session_is_lost_and_not_replaced,
            sessions::an_outside_session_is_listed_and_adopted
            $(, $file::$own)*
        );
    };
    (@tests $name:ident, $harness:ident, $when:meta, $($file:ident::$test:ident),*) => {
        mod $name {$(
            #[test]
            #[$when]
            fn $test() {
                super::$file::$test(lanes_tests::real::Harness::$harness);
            }
        )*}
    };
}

suite! { pi, Pi, cfg(test), [
    side_by_side::tasks_run_queue_and_stop_without_touching_each_other,
    oddities::with_no_login_it_says_how_and_the_next_turn_works,
    oddities::a_banner_is_not_output,
    oddities::a_dead_inner_process_fails_the_turn,
    oddities::a_model_or_policy_that_it_lacks_is_refused
]}
suite! { codex, Codex, cfg(test), [oddities::a_configured_method_logs_in] }
suite! { claude, Claude, ignore, [
    oddities::with_no_login_it_says_how_and_the_next_turn_works,
    oddities::work_after_the_turn_shows_and_can_be_interrupted
]}
suite! { opencode, OpenCode, ignore, [oddities::two_first_starts_at_once_both_work] }
suite! { hermes, Hermes, ignore, [
    oddities::with_no_login_it_says_how_and_the_next_turn_works,
    oddities::its_own_command_is_no_failure
]}

//! Real harnesses and the scripted model, through the `lanes` command.
//!
//! `cargo xtask e2e` runs the suite on Pi and Codex, its limits, usage and forks on Claude too, and the
//! matrix on Pi and Claude.
//! `cargo xtask harnesses` adds the ignored ones.

mod ahead;
mod conversation;
mod limits;
mod matrix;
mod policies;
mod sessions;
mod side_by_side;
mod turns;
mod usage;

use serde_json::Value;

/// A tool call that makes the file `started` and never ends.
const ENDLESS: &str = "sh 'touch started; tail -f /dev/null'";
/// Claude as it comes asks about some calls.
const UNATTENDED: &[&str] = &["--approve", "all"];
/// For a test of how a turn fails, which no pause may hold up.
const FAILING: &str = "on_limit = 'fail'";

#[track_caller]
fn assert_holds(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "no {part:?} in {text}");
}

/// The option of this name in a request.
#[track_caller]
fn choice<'a>(request: &'a Value, name: &str) -> &'a Value {
    let mut choices = request["choices"].as_array().into_iter().flatten();
    let named = |choice: &&Value| choice["name"].as_str().is_some_and(|own| own.starts_with(name));
    choices.find(named).unwrap_or_else(|| panic!("no option {name:?} in {request:#}"))
}

/// The tests that all harnesses share. `$when` is `ignore` for one that CI does not install.
macro_rules! suite {
    ($harness:ident, $when:meta) => {
        suite!($harness, $when, limits: $when);
    };
    ($harness:ident, $when:meta, limits: $limits:meta) => {
        suite!(@tests $harness, $limits,
            limits::six_tasks_wait_out_a_limit_and_a_crash_with_nobody_there,
            conversation::a_fork_has_the_conversation_in_its_own_worktree_or_is_refused,
            usage::each_turn_counts_its_own_tokens,
            usage::a_bound_on_tokens_stops_an_endless_turn
        );
        suite!(@tests $harness, $when,
            turns::runs_a_tool_and_takes_files_and_mcp_servers,
            turns::a_leading_path_and_a_zip_reach_the_model_and_spoil_nothing,
            turns::obeys_approvals_and_keeps_its_mode_and_model_over_a_reload,
            turns::an_interrupt_leaves_no_process_and_a_follow_up_works,
            turns::model_errors_fail_their_turns_and_keep_the_session,
            limits::a_turn_that_meets_an_outage_halfway_is_continued,
            conversation::it_tells_its_models_and_a_follow_up_changes_it,
            sessions::a_killed_worker_loses_no_history,
            sessions::a_deleted_session_is_lost_and_not_replaced,
            sessions::an_outside_session_is_listed_and_adopted
        );
    };
    (@tests $harness:ident, $when:meta, $($file:ident::$test:ident),*) => {$(
        #[test]
        #[$when]
        fn $test() {
            super::$file::$test(lanes_tests::real::Harness::$harness);
        }
    )*};
}

mod claude;
mod cline;
mod codex;
mod copilot;
mod gemini;
mod hermes;
mod kimi;
mod opencode;
mod pi;
mod qwen;
mod vibe;

//! Waiting for memory and disk. No machine has the reserves that these ask for.

use lanes_proto::size;
use lanes_tests::home::Setup;

use super::{M, configured, hog};

#[test]
fn a_turn_waits_with_the_figures_and_starts_once_the_lane_before_it_has_gone() {
    for (key, waits) in [("min_free_memory", "memory"), ("min_free_disk", "disk")] {
        let home = configured(&format!("{key} = '1000T'"));
        home.start("first", "gate go; say Done.");
        home.start("second", "say Done.");
        let task = home.show("second");
        assert_eq!(task["waiting_for"], waits);
        let detail = task["waiting_detail"].as_str().unwrap();
        assert!([" free", "1000T", key].iter().all(|part| detail.contains(part)), "{detail}");
        assert!(home.ok(&["status"]).contains(&format!("{waits}, so lanes run one at a time")));

        home.open_gate("go");
        assert_eq!(home.outcomes("second"), ["completed"]);
        assert_eq!(home.show("first")["lane"], 0);
    }
}

#[test]
fn a_lower_reserve_lets_what_waits_start() {
    let home = configured("min_free_memory = '1000T'");
    home.start_hanging("first", "");
    home.start("second", "say Done.");
    home.configure(&Setup { config: "min_free_memory = 'none'".into(), ..Setup::default() });
    home.start("third", "say Done.");
    home.ok(&["wait", "second", "third"]);
}

#[test]
fn what_a_harness_took_is_shown_and_is_expected_of_it_after_a_restart() {
    let home = configured("min_free_memory = '1000T'");
    home.start("big", &format!("sh '{}'", hog(100)));
    home.until_task("big", "the tool to be measured", |task| {
        task["footprint"]["memory_bytes"].as_u64() > Some(100 * M)
    });
    let (show, status) = (home.ok(&["show", "big"]), home.ok(&["status"]));
    assert!(show.contains("Memory       10") && show.contains("CPU   "), "{show}");
    assert!(status.lines().any(|it| it.contains("  10") && it.contains('%')), "{status}");
    home.ok(&["interrupt", "big"]);
    home.run(&["wait", "big"]);
    let peak = size(home.turn("big", 1)["peak_memory_bytes"].as_u64().unwrap());
    assert!(home.ok(&["show", "big"]).contains(&format!("  {peak}  ")));

    home.ok(&["restart"]);
    home.start_hanging("first", "");
    home.start("second", "say Done.");
    let detail = home.show("second")["waiting_detail"].to_string();
    assert!(detail.contains(&format!("scripted is expected to take {peak}")), "{detail}");
}

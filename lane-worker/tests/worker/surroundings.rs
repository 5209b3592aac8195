//! What the real worker inherits and passes on, and what it does when its disk or folder fails it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use lane_shared::folder::LaneFolder;
use lane_shared::tree::Mark;
use lanes_proto::v1::{Environment, McpServer, ResourceLimit};
use lanes_proto::worker::{GetEnvironmentRequest, Halt, Launch, Limits, Orders};
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lane::{Lane, eventually};

fn launch_with(lane: &Lane, environment: &Environment) -> Launch {
    let environment_file = format!("{}/env", lane.task.0.display());
    fs::write(&environment_file, environment.encode_to_vec()).unwrap();
    Launch { environment_file, ..lane.shell() }
}

#[tokio::test]
async fn the_adapter_gets_the_submitters_umask_and_limits_and_no_repository() {
    let task = TempDir::new().unwrap();
    let mut lane = Lane::start(&task).await;
    let limits = [
        ("NOFILE".into(), ResourceLimit { soft: 77, hard: u64::MAX }),
        ("CORE".into(), ResourceLimit { soft: 0, hard: 0 }),
    ];
    let environment = Environment {
        vars: [("GIT_DIR".into(), "/elsewhere".into())].into(),
        umask: Some(0),
        limits: limits.into(),
        ..Environment::default()
    };
    let script = "echo $(umask) $(ulimit -Sn) $(ulimit -Hc) ${GIT_DIR-none}";
    lane.begin(launch_with(&lane, &environment), 1, script).await;
    lane.ended(1).await;
    assert_eq!(lane.result(1).text, "0000 77 0 none\n");
    let given = lane.client.get_environment(GetEnvironmentRequest {}).await.unwrap();
    assert_eq!(given.into_inner(), environment);
    for own in [lane.task.turn(1), lane.task.turn(1).join("0"), lane.folder.log()] {
        assert_eq!(own.metadata().unwrap().permissions().mode() & 0o077, 0, "{own:?}");
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_adapter_inherits_nothing_by_accident() {
    let task = TempDir::new().unwrap();
    let careless = "umask 077; trap '' HUP QUIT; exec 7</dev/null";
    let mut lane = Lane::start_after(&task, careless).await;
    let script = "umask; grep SigIgn /proc/self/status; test -e /proc/self/fd/7 || echo closed";
    lane.begin(lane.shell(), 1, script).await;
    lane.ended(1).await;
    let text = lane.result(1).text;
    let [umask, _, ignored, closed] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{text}");
    };
    // glibc keeps the signals above 31 for itself.
    assert_eq!([umask, &ignored[9..], closed], ["0022", "0000000", "closed"]);
}

#[tokio::test]
async fn a_halt_ends_the_lane_though_the_disk_takes_nothing() {
    let task = TempDir::new().unwrap();
    let mut lane = Lane::start(&task).await;
    fs::write(task.path().join("turns"), "").unwrap();
    let limits = Some(Limits { cancel: 600_000, pulse: 400, ..Limits::default() });
    lane.begin(Launch { limits, ..lane.shell() }, 1, "sleep 600").await;
    let failing = lane.health(|health| !health.storage_error.is_empty()).await;
    lane.health(|health| health.elapsed > failing.elapsed + 200).await;
    lane.direct(Orders { halt: Some(Halt { seq: 1, outcome: None }), ..Orders::default() }).await;
    lane.gone().await;
    assert_eq!(lane.tree(), [0u32; 0]);
    assert_eq!(lane.ended(1).await.outcome.unwrap().state(), lanes_proto::v1::State::Interrupted);
}

#[tokio::test]
async fn with_no_scheduler_the_hard_limit_stops_an_agent_that_has_filled_the_disk() {
    let task = TempDir::new().unwrap();
    let mut lane = Lane::start(&task).await;
    fs::write(task.path().join("turns"), "").unwrap();
    let limits = Some(Limits { hard: 300, ..Limits::default() });
    lane.begin(Launch { limits, ..lane.shell() }, 1, "sleep 600").await;
    lane.gone().await;
    assert_eq!(lane.tree(), [0u32; 0]);
}

#[tokio::test]
async fn a_worker_whose_folder_goes_stops_and_writes_nothing_in_its_place() {
    for is_replaced in [false, true] {
        let task = TempDir::new().unwrap();
        let mut lane = Lane::start(&task).await;
        let limits = Some(Limits { pulse: 400, cancel: 600_000, ..Limits::default() });
        let script = "while :; do echo more; sleep 0.05; done";
        lane.begin(Launch { limits, ..lane.shell() }, 1, script).await;
        lane.said(1, "more").await;
        let elsewhere = TempDir::new().unwrap();
        fs::rename(&lane.folder.0, elsewhere.path().join("lane")).unwrap();
        fs::rename(&lane.task.0, elsewhere.path().join("task")).unwrap();
        if is_replaced {
            fs::create_dir(&lane.folder.0).unwrap();
            fs::write(lane.folder.lock(), "").unwrap();
        }
        eventually(|| lane.worker.try_wait().unwrap()).await;
        assert_eq!(lane.tree(), [0u32; 0]);
        let found = fs::read_dir(&lane.folder.0).map(Iterator::count).ok();
        assert_eq!((found, lane.task.0.exists()), (is_replaced.then_some(1), false));
    }
}

#[test]
fn two_folders_at_one_path_have_marks_of_their_own() {
    let scratch = TempDir::new().unwrap();
    let folder = LaneFolder(scratch.path().join("1"));
    let mut marks = std::collections::HashSet::from([Mark::of(&folder)]);
    for _ in 0..2 {
        fs::create_dir(&folder.0).unwrap();
        let mark = Mark::create(&folder).unwrap();
        assert!(Mark::read(&folder).unwrap() == mark && marks.insert(mark));
        fs::remove_dir_all(&folder.0).unwrap();
    }
}

#[tokio::test]
async fn an_editors_mcp_servers_replace_the_configs_but_not_lanes_own() {
    let task = TempDir::new().unwrap();
    let mut lane = Lane::start(&task).await;
    let servers = |names: &[&str], program: &str| {
        let command = || vec![program.to_owned()];
        let server = |&name: &&str| McpServer {
            name: name.into(),
            command: command(),
            ..McpServer::default()
        };
        names.iter().map(server).collect()
    };
    let mcp_servers = servers(&["lanes", "docs", "more"], "editor");
    let agent = r#"read -r _; echo '{"id":1,"result":{}}'; head -n 1 > new"#;
    let launch = Launch {
        command: ["/bin/sh", "-c", agent].map(Into::into).into(),
        dialect: String::new(),
        mcp_servers: servers(&["lanes", "docs", "kept"], "config"),
        ..launch_with(&lane, &Environment { mcp_servers, ..Environment::default() })
    };
    lane.begin(launch, 1, "").await;
    lane.ended(1).await;
    let request: Value =
        serde_json::from_slice(&fs::read(task.path().join("new")).unwrap()).unwrap();
    let given = request["params"]["mcpServers"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(given.map(|server| json!([server["name"], server["command"]]))),
        json!([["lanes", "config"], ["docs", "editor"], ["kept", "config"], ["more", "editor"]])
    );
}

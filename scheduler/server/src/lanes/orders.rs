//! A lane's directions, filled in with all that its worker needs to follow them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lanes_core::{Continuation, Directions, Lane, Questions, Task, Turn, TurnKind, World};
use lanes_proto::PORTS_OF_A_TASK;
use lanes_proto::WORKER_PROTOCOL;
use lanes_proto::v1::McpServer;
use lanes_proto::worker::{Assignment, Fork, Launch, Orders};
use lanes_setup::config::Config;
use lanes_setup::harness::{Asking, Harness};
use lanes_setup::home::Home;
use lanes_setup::programs;

use super::briefing::briefing;
use crate::error::Result;
use crate::store::Store;
use crate::telemetry::is_traced;

pub fn orders(
    config: &Config,
    home: &Home,
    world: &World,
    store: &Store,
    lane: &Lane,
    Directions { start, launch, turn, halt, retire, answers, steers, kill: _ }: Directions,
) -> Result<Orders> {
    let task = lane.task.map(|task| &world.tasks[task]);
    let assignment = |seq| -> Result<_> {
        let Some(task) = task else { return Ok(Assignment { seq, ..Assignment::default() }) };
        let key = task.id.turn(seq);
        let turn = &world.turns[key];
        let (prompt, request) = match turn.continues {
            None => (key, None),
            Some(Continuation { first, resends: true, .. }) => (task.id.turn(first), None),
            Some(Continuation { first, .. }) => (key, Some(task.id.turn(first))),
        };
        Ok(Assignment {
            seq,
            prompt: Some(store.prompt(prompt)?),
            request: request.map(|first| store.prompt(first)).transpose()?,
            traced: is_traced(turn),
            briefing: if lane.runs_job() { String::new() } else { briefing(task, turn) },
            options: turn.options.clone(),
            allowances: task.allowances(turn),
            memory: Some(lane.limits.memory),
        })
    };
    let launching = || -> Result<_> {
        let harness = config.harness(&lane.harness)?;
        let adapter = adapter(home, harness, lane);
        let mut launch = match task {
            Some(task) if lane.runs_job() => for_job(home, task, world.lane_turn(lane), adapter),
            Some(task) => for_task(config, home, harness, task, adapter),
            None => Launch {
                directory: world
                    .lane_listing(lane.id)
                    .map(|it| it.directory.clone())
                    .unwrap_or_default(),
                task_folder: text(&home.lane(lane.id).0),
                list_sessions: true,
                ..adapter
            },
        };
        if let Some(port) = task.and_then(|task| task.port) {
            launch.env.insert("LANES_PORT".to_owned(), port.to_string());
            launch.env.insert("LANES_PORT_COUNT".to_owned(), PORTS_OF_A_TASK.to_string());
        }
        launch.reads_at_start = harness.reads_at_start.clone().unwrap_or_default();
        launch.command.extend(harness.runs_commands.then(|| launch.task_folder.clone()));
        Ok(launch)
    };
    Ok(Orders {
        protocol: WORKER_PROTOCOL,
        start: start.then(launching).transpose()?,
        launch: launch.then(launching).transpose()?,
        turn: turn.map(assignment).transpose()?,
        halt,
        retire,
        answers,
        steers,
    })
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Tells a `lanes` command in the lane where it is, and so which scheduler to call.
fn whereabouts(home: &Home, lane: lanes_core::LaneId) -> BTreeMap<String, String> {
    BTreeMap::from([
        ("LANES_HOME".to_owned(), text(&home.state)),
        ("LANES_LANE".to_owned(), text(&home.lane(lane).0)),
    ])
}

/// What any adapter of the harness starts with.
fn adapter(home: &Home, harness: &Harness, lane: &Lane) -> Launch {
    let table = harness.table.clone().unwrap_or_default();
    let environment = lane.environment.file.map(|id| text(&home.environment(id)));
    Launch {
        command: harness.command.clone(),
        environment_file: environment.unwrap_or_default(),
        env: table.env.into_iter().chain(whereabouts(home, lane.id)).collect(),
        dialect: harness.dialect.clone(),
        trust_load: harness.trust_load,
        options: table.options,
        authenticate: table.authenticate.unwrap_or_default(),
        limits: Some(lane.limits.wire()),
        ..Launch::default()
    }
}

fn for_job(home: &Home, task: &Task, job: Option<&Turn>, adapter: Launch) -> Launch {
    let spec = &task.spec;
    let is_setup = job.is_some_and(|job| job.kind == TurnKind::Setup);
    let folder = if is_setup { &spec.setup_folder } else { &spec.check_folder };
    Launch {
        directory: text(&PathBuf::from_iter(
            Path::new(spec.place()).iter().chain(Path::new(folder)),
        )),
        task_folder: text(&home.task(task.id).0),
        ..adapter
    }
}

fn for_task(
    config: &Config,
    home: &Home,
    harness: &Harness,
    task: &Task,
    mut adapter: Launch,
) -> Launch {
    let spec = &task.spec;
    adapter.options.extend(spec.options.clone());
    if let Asking::With { options, env, .. } = harness.asking()
        && spec.policy.wire().needs_asking()
    {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        adapter.options.extend(options.iter().map(owned));
        adapter.env.extend(env.iter().map(owned));
    }
    let in_family = spec.delegate || spec.parent.is_some();
    if !harness.runs_commands {
        adapter.mcp_servers = config.mcp_servers(harness);
        let lane = task.lane.filter(|_| in_family);
        adapter
            .mcp_servers
            .extend(lane.map(|lane| own_server(spec.delegate, whereabouts(home, lane))));
    }
    Launch {
        directory: spec.directory.clone(),
        task_folder: text(&home.task(task.id).0),
        session: task.session.clone().unwrap_or_default(),
        has_history: task.has_history,
        changed_options: task.changed_options.clone(),
        policy: spec.policy.into(),
        skip_questions: spec.questions == Questions::Skip,
        fork: (spec.fork.clone().filter(|_| task.session.is_none()))
            .map(|fork| Fork { session: fork.session, directory: fork.directory }),
        extra_path: programs::client().parent().filter(|_| in_family).map(text).unwrap_or_default(),
        ..adapter
    }
}

fn own_server(delegates: bool, whereabouts: BTreeMap<String, String>) -> McpServer {
    let mut command = vec![text(&programs::client()), "mcp".to_owned()];
    command.extend((!delegates).then(|| "--report-only".to_owned()));
    McpServer { name: "lanes".to_owned(), command, url: String::new(), values: whereabouts }
}

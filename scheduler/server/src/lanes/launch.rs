//! What a worker is told about the adapter it is to hold.

use std::collections::BTreeMap;
use std::path::Path;

use lanes_proto::worker::{Launch, McpServer};

use lanes_core::{Lane, Task};
use lanes_setup::config::Config;
use lanes_setup::harness::{Asking, SHELL, needs_asking};
use lanes_setup::home::Home;
use lanes_setup::programs;

pub fn launch(
    config: &Config,
    home: &Home,
    task: &Task,
    lane: &Lane,
) -> crate::engine::Result<Launch> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (spec, harness) = (&task.spec, config.harness(&task.spec.harness)?);
    let table = harness.table.clone().unwrap_or_default();
    let task_folder = text(&home.task(task.id).0);

    let mut command = harness.command.clone();
    if harness.name == SHELL {
        command.push(task_folder.clone());
    }
    let (mut env, mut options) = (table.env, table.options);
    options.extend(spec.options.clone());
    if let Asking::With { options: asking, env: asking_env, .. } = &harness.asking
        && needs_asking(spec.policy)
    {
        options.extend(asking.clone());
        env.extend(asking_env.clone());
    }
    // Tells a `lanes` command in the lane where it is, and so which scheduler to call.
    let whereabouts = BTreeMap::from([
        ("LANES_HOME".to_owned(), text(&home.state)),
        ("LANES_LANE".to_owned(), text(&home.lane(lane.id).0)),
    ]);
    env.extend(whereabouts.clone());

    let mut mcp_servers =
        if harness.name == SHELL { Vec::new() } else { config.mcp_servers(harness) };
    let in_family = spec.delegate || spec.parent.is_some();
    if in_family && harness.name != SHELL {
        let mut command = vec![text(&programs::client()), "mcp".to_owned()];
        command.extend((!spec.delegate).then(|| "--report-only".to_owned()));
        mcp_servers.push(McpServer {
            name: "lanes".to_owned(),
            command,
            url: String::new(),
            values: whereabouts,
        });
    }
    Ok(Launch {
        command,
        directory: spec.directory.clone(),
        task_folder,
        environment_file: text(&home.environment(task.id)),
        env,
        dialect: harness.dialect.clone(),
        session: task.session.clone().unwrap_or_default(),
        has_history: task.has_history,
        trust_load: harness.trust_load,
        options,
        changed_options: task.changed_options.clone(),
        mcp_servers,
        authenticate: table.authenticate.unwrap_or_default(),
        policy: spec.policy.into(),
        limits: Some(lane.limits),
        list_sessions: spec.listing,
        extra_path: programs::client().parent().filter(|_| in_family).map(text).unwrap_or_default(),
    })
}

//! A directory's tasks, as sessions.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{
    Error, ListSessionsRequest, ListSessionsResponse, SessionInfo,
};
use lanes_client::{Client, Connection, text};
use lanes_proto::v1::{ListTasksRequest, Task, TaskFilter};

use crate::error;

pub async fn list(
    mut scheduler: Connection,
    request: ListSessionsRequest,
) -> Result<ListSessionsResponse, Error> {
    let ListSessionsRequest { cwd, cursor, .. } = request;
    let within = |cwd: &Path| TaskFilter {
        directory: cwd.to_string_lossy().into_owned(),
        ..TaskFilter::default()
    };
    let request = ListTasksRequest {
        filter: cwd.as_deref().map(within),
        page_token: cursor.unwrap_or_default(),
        ..ListTasksRequest::default()
    };
    let page = scheduler.call(Client::list_tasks, request).await.map_err(error::of_call)?;
    let sessions = page.tasks.into_iter().map(|task| session(task, cwd.clone())).collect();
    let next = Some(page.next_page_token).filter(|token| !token.is_empty());
    Ok(ListSessionsResponse::new(sessions).next_cursor(next))
}

/// An editor takes a session in another directory for another project's, so a task in a worktree
/// is listed where it was asked for, or else where it was started.
fn session(task: Task, asked_for: Option<PathBuf>) -> SessionInfo {
    let origin = task.worktree.map_or(task.directory, |worktree| worktree.origin);
    SessionInfo::new(task.id, asked_for.unwrap_or(origin.into()))
        .title(text::inline(&task.title))
        .updated_at(task.update_time.map(|time| time.to_string()))
}

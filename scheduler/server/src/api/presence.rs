//! Who is at work where: Lanes' own tasks, and guests that checked in.

use std::collections::BTreeSet;
use std::path::Path;

use lanes_proto::v1::{
    self, CheckInRequest, ListPresenceRequest, ListPresenceResponse, Presence, PresenceStatus,
};

use super::{Api, Call, request};
use crate::engine::{Caller, Core, Result, now};
use crate::store::Position;
use lanes_core::refuse;
use lanes_core::{Guest, Millis, REMEMBERED, TaskId, World};
use lanes_git::checkout_root;

const LABEL_LIMIT: usize = 256;
const ROLE_LIMIT: usize = 16;
/// How many settled tasks a listing looks at.
const FINISHED_LIMIT: u32 = 1000;

impl Api {
    pub(super) async fn list_presence(
        &self,
        Call { caller, request, .. }: Call<ListPresenceRequest>,
    ) -> Result<ListPresenceResponse> {
        let place = Place::of(&request.directory)?;
        let read = self.engine.read(move |core| {
            let (now, reach) = (now(), core.reach(caller)?);
            let mut tasks = core.present_tasks(request.finished, now)?;
            tasks.retain(|id| reach.as_ref().is_none_or(|reach| reach.contains(id)));
            let mut sessions = core.world.task_presence(&tasks);
            if reach.is_none() {
                sessions.extend(core.world.guest_presence(now));
            }
            sessions.retain(|session| {
                (request.finished || session.status() != PresenceStatus::Finished)
                    && place.is_in(&session.project)
            });
            sessions.sort_by_key(|one| (one.project.clone(), one.start_time.map(Millis::from)));
            Ok(ListPresenceResponse { sessions })
        });
        read.await
    }

    pub(super) async fn check_in(
        &self,
        Call { caller, request, .. }: Call<CheckInRequest>,
    ) -> Result<Presence> {
        let CheckInRequest { agent, session, directory, pid, run, roles, parent, lease } = request;
        if agent.trim().is_empty() {
            refuse!(Invalid, "name the agent that checks in");
        }
        let longest =
            [&agent, &session, &run, &parent].into_iter().chain(&roles).map(String::len).max();
        if roles.len() > ROLE_LIMIT || longest > Some(LABEL_LIMIT) {
            refuse!(
                Limit,
                "a session has at most {ROLE_LIMIT} roles, and an id, run or role at most {LABEL_LIMIT} bytes"
            );
        }
        let directory = request::directory(&directory)?;
        let project = match checkout_root(&directory) {
            Some(root) => root,
            None if lease => refuse!(
                Invalid,
                "{directory} is not in a git checkout, and only a checkout can be leased"
            ),
            None => directory,
        };
        let session =
            if session.is_empty() { format!("{:016x}", fastrand::u64(..)) } else { session };
        let guest =
            Guest { session, agent, project, pid, run, roles, parent, lease, ..Guest::default() };
        self.change_guest(caller, |world, now| {
            let session = guest.session.clone();
            world.check_in(guest, now)?;
            Ok(session)
        })
        .await
    }

    pub(super) async fn heartbeat(&self, call: Call<v1::Guest>) -> Result<Presence> {
        self.change_guest(call.caller, move |world, now| {
            let session = find(world, &call.request, now)?;
            world.heartbeat(session.clone(), now)?;
            Ok(session)
        })
        .await
    }

    pub(super) async fn check_out(&self, call: Call<v1::Guest>) -> Result<Presence> {
        self.change_guest(call.caller, move |world, now| {
            let session = find(world, &call.request, now)?;
            world.check_out(session.clone(), now);
            Ok(session)
        })
        .await
    }

    /// `verb` returns the session that it changed.
    async fn change_guest(
        &self,
        caller: Caller,
        verb: impl FnOnce(&mut World, Millis) -> Result<String> + Send + 'static,
    ) -> Result<Presence> {
        let changed = self.engine.change(move |core, now| {
            if core.agent(caller)?.is_some() {
                refuse!(
                    Forbidden,
                    "this call comes from inside a lane, and a task is present without checking in"
                );
            }
            let session = verb(&mut core.world, now)?;
            let mut guests = core.world.guest_presence(now).into_iter();
            Ok(guests.find(|guest| guest.session == session).unwrap_or_default())
        });
        changed.await
    }
}

impl Core {
    /// The tasks that may be at work, or also those of the last day, with their whole trees loaded.
    fn present_tasks(&mut self, finished: bool, now: Millis) -> Result<BTreeSet<TaskId>> {
        let live = self.world.tasks.values().filter(|task| !task.spec.listing);
        let mut tasks: BTreeSet<_> = live.map(|task| task.id).collect();
        if finished {
            let settled = self.store.tasks_below(Position::SETTLED, FINISHED_LIMIT)?;
            let recent = settled.iter().take_while(|task| task.updated + REMEMBERED > now);
            tasks.extend(recent.map(|task| task.id));
        }
        for &task in &tasks {
            self.load(task)?;
        }
        let roots: BTreeSet<_> = tasks.iter().map(|&task| self.world.root(task).id).collect();
        for root in roots {
            self.load_tree(root)?;
        }
        Ok(tasks)
    }
}

/// Where a request looks for sessions.
enum Place {
    Anywhere,
    Checkout(String),
    Folder(String),
}

impl Place {
    fn of(directory: &str) -> Result<Self> {
        if directory.is_empty() {
            return Ok(Self::Anywhere);
        }
        let directory = request::directory(directory)?;
        Ok(checkout_root(&directory).map_or(Self::Folder(directory), Self::Checkout))
    }

    fn is_in(&self, project: &str) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Checkout(root) => root == project,
            Self::Folder(folder) => Path::new(folder).starts_with(project),
        }
    }
}

/// The one session that a request means. One that has finished is found only by its id.
fn find(world: &World, wish: &v1::Guest, now: Millis) -> Result<String> {
    let by_id = !wish.session.is_empty();
    let place = if by_id { Place::Anywhere } else { Place::of(&wish.directory)? };
    let matches = world.known_guests(now).filter(|guest| {
        (if by_id { guest.session == wish.session } else { !guest.finished })
            && (wish.agent.is_empty() || guest.agent == wish.agent)
            && place.is_in(&guest.project)
    });
    match &matches.collect::<Vec<_>>()[..] {
        [only] => Ok(only.session.clone()),
        [] => refuse!(
            NotFound,
            "no such session is checked in; `lanes presence` lists them, and `lanes checkin` starts one"
        ),
        several => {
            let named = several.iter().map(|guest| format!("{} ({})", guest.session, guest.agent));
            refuse!(
                Invalid,
                "several sessions are checked in here; choose with --session: {}",
                named.collect::<Vec<_>>().join(", ")
            )
        }
    }
}

//! `Land`.

use lanes_core::{Caller, NewLanding, Refusal, TaskId, Verb};
use lanes_git::landing;
use lanes_proto::v1::{Environment, LandRequest, LandResponse};

use super::{Api, Call, request};
use crate::chores::git;
use crate::environments;
use crate::error::{Error, Result, reject};

const MESSAGE_BYTES: usize = 64 << 10;

impl Api {
    pub(super) async fn land(
        &self,
        Call { caller, request, .. }: Call<LandRequest>,
    ) -> Result<LandResponse> {
        caller.must_be_person("land work")?;
        let LandRequest { tasks, into, message, force, environment } = request;
        let environment = request::environment(environment)?;
        if tasks.is_empty() {
            reject!(InvalidArgument, "name a task to land");
        }
        if message.len() > MESSAGE_BYTES || message.contains('\0') {
            reject!(
                InvalidArgument,
                "a commit's message is at most {} KiB of text",
                MESSAGE_BYTES >> 10
            );
        }
        // A mistyped name lands nothing, since later tasks may build on that one.
        let mut ids = Vec::new();
        for name in &tasks {
            let id = self.resolve(caller, name).await?;
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        let terms = NewLanding {
            into,
            message: Some(message).filter(|message| !message.trim().is_empty()),
            force,
            ..NewLanding::default()
        };
        let mut response = LandResponse::default();
        for id in ids {
            match self.land_one(caller, id, terms.clone(), environment.clone()).await {
                Ok(()) => response.tasks.push(self.view_task(id).await?),
                Err(why @ (Error::Refused(_) | Error::Rejected(..))) => {
                    response.refused.push(why.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        Ok(response)
    }

    async fn land_one(
        &self,
        caller: Caller,
        id: TaskId,
        mut terms: NewLanding,
        environment: Option<Environment>,
    ) -> Result<()> {
        self.worktree_made(id).await?;
        let task = self.task(id).await?;
        let name = task.name();
        let Some(tree) = task.spec.worktree.clone().filter(|_| task.has_own_worktree()) else {
            return Err(Refusal::NoWorktree(name.to_owned()).into());
        };
        if terms.into.is_empty() {
            let under_way = task.landing.as_ref().filter(|it| it.is_open()).map(|it| &it.into);
            let Some(target) = under_way.or(task.spec.target.as_ref()) else {
                reject!(
                    FailedPrecondition,
                    "{name} did not start from a branch; name its target with --into"
                );
            };
            terms.into.clone_from(target);
        }
        terms.environment = environments::reference(environment.as_ref(), &task.spec.harness);
        let git = git::for_task(&self.home, id, environment.clone())?;
        let tree = git::tree(tree);
        let usable = async { Ok(landing::check_target(&git, &tree, &terms.into).await) };
        if let Err(why) = self.while_serving(usable).await? {
            reject!(FailedPrecondition, "{name} cannot land: {why:#}");
        }
        self.engine.call_with(caller, Verb::Land(id, Box::new(terms)), environment).await.map(drop)
    }
}

//! `Submit`: the records draft the task, the disk and the config complete it, and the core makes it.

use std::path::Path;

use anyhow::anyhow;
use futures_util::FutureExt;
use lanes_core::{
    Checkout, Draft, EnvironmentRef, Intent, NewTask, NewTurn, OnLimit, Questions, Spec, Verb,
};
use lanes_proto::Word;
use lanes_proto::v1::{self, Environment, Policy, SubmitRequest, SubmitResponse};
use lanes_setup::config::{self, Config, Sharing};
use lanes_setup::harness::Asking;
use lanes_setup::project::Project;

use super::project::Overrides;
use super::request::locate;
use super::{Api, Call, budget, limits, request};
use crate::environments;
use crate::error::{Error, Result, reject};

impl Api {
    pub(super) async fn submit(&self, call: Call<SubmitRequest>) -> Result<SubmitResponse> {
        let Call { caller, origin, mut request } = call;
        // Two tries of one request may differ in these.
        let mut environment = request::environment(request.environment.take())?;
        let must_not_queue = std::mem::take(&mut request.refuse_if_checkout_held);
        let directory_is_default = std::mem::take(&mut request.directory_is_default);
        let request_id = request::request_id(&request.request_id, &request)?;
        if let Some(first) = self.repeated(request_id.clone()).await? {
            return self.acknowledge(first, true, Vec::new()).await;
        }
        let ttl = request::duration(request.ttl, "ttl")?;
        let timeouts = request::timeouts(request.timeouts)?;
        let chosen_policy = request.approve();
        let mut prompt = request.prompt.take().unwrap_or_default();
        request::name(&request.name)?;
        let id = request::task_id(&request.id)?;
        request::fork(&request)?;
        let overrides = Overrides::of(&request)?;
        let bounds = budget::given(request.budget)?;
        let memory = limits::given_memory(request.max_memory_bytes)?;
        let config = self.config().await?;

        let intent = intent(request, directory_is_default);
        let draft = self.engine.read(move |reader| Ok(reader.records().draft(caller, intent)?));
        let Draft {
            mut spec,
            place_is_default,
            environment: roots,
            related,
            mut base,
            earlier,
            ancestors,
            stands_alone,
        } = draft.await?;
        spec.timeouts.extend(timeouts);
        let inherited = v1::Budget::from(spec.budget);
        let bounds = v1::Budget {
            max_cost: bounds.max_cost.or(inherited.max_cost),
            max_tokens: bounds.max_tokens.or(inherited.max_tokens),
        };
        if !prompt.text.trim().is_empty() {
            spec.title = request::title(&prompt.text);
        }
        if let Some(roots) = roots {
            environment = environments::kept(&self.home, roots.file)?;
        }
        for task in related {
            self.worktree_made(task).await?;
        }
        let mut spec = self.on_disk(move || locate(spec)).await?;
        let earlier = earlier.filter(|earlier| earlier.is_in_project_of(&spec));
        let is_inheriting = spec.parent.is_some() && earlier.is_some();
        let mut project = if is_inheriting { None } else { self.project_of(&spec).await? };
        if let Some(found) = &project {
            choose_harness(&mut spec, &found.project, &config)?;
        }
        let known = config.clone();
        let on_path = environment.clone();
        let completed =
            self.on_disk(move || complete(spec, &known, chosen_policy, on_path.as_ref()));
        let mut spec = completed.await?;
        let claims = spec.clone();
        self.engine.read(move |reader| Ok(reader.records().check_claims(&claims)?)).await?;

        let harness = config.harness(&spec.harness)?;
        let mut remarks = Vec::from_iter(harness.caveat());
        remarks.extend(self.doubts(&spec.harness, &spec.options).await?);
        if let Some(source) = spec.handoff_from {
            let handoff = self.handoff(source, &prompt.text, environment.clone());
            let handoff = self.while_serving(handoff).await?;
            prompt.text = handoff.prompt;
            remarks.extend(handoff.remarks);
        }
        let prompt = request::prompt(prompt)?;
        if spec.adopted.is_some() {
            let directory = self.session_directory(&config, &spec, environment.clone()).await?;
            spec = self.on_disk(move || locate(Spec { directory, ..spec })).await?;
            project = self.project_of(&spec).await?;
        }
        let wants_worktree = project.as_ref().is_some_and(|found| found.project.worktree);
        if wants_worktree
            && stands_alone
            && !spec.runs_commands
            && spec.checkout == Checkout::Unspecified
        {
            spec.checkout = Checkout::Worktree;
        }
        spec.decide_checkout(config.checkout == Sharing::Shared);
        overrides.apply(&mut spec, project.as_ref(), earlier.as_ref())?;
        let file = project.as_ref().map(|found| &found.project);
        spec.budget = budget::decide(&spec, bounds, &ancestors, file, &config)?;
        spec.memory = limits::own_memory(&spec, memory, ancestors.first(), file, &config)?;
        let worktree = match spec.checkout {
            Checkout::Worktree => {
                Some(self.plan_worktree(&mut spec, &mut base, environment.as_ref()).await?)
            }
            _ => None,
        };

        let own = environments::reference(environment.as_ref(), &spec.harness);
        let turn = NewTurn {
            title: request::title(&prompt.text),
            prompt,
            request: request_id,
            ttl,
            now: false,
            environment: EnvironmentRef { login: own.login, ..roots.unwrap_or(own) },
            limits: limits::of(&spec, &config)?,
            origin,
            options: Default::default(),
        };
        let names = request::names(&spec.title, id).into();
        let worktree_start = worktree.as_ref().map(|planned| planned.start.clone());
        let worktree_is_large = worktree.as_ref().is_some_and(|planned| planned.is_large);
        let task = NewTask {
            id,
            spec,
            turn,
            names,
            worktree_start,
            worktree_is_large,
            base,
            place_is_default,
            must_not_queue,
        };
        let failure = match worktree {
            Some(_) if !worktree_is_large => Some(self.worktree_failure(id).await?),
            _ => None,
        };
        let reply =
            self.engine.call_with(caller, Verb::Submit(Box::new(task)), environment).await?;
        if let Some(planned) = worktree.filter(|_| !reply.changed_nothing) {
            remarks.splice(..0, planned.taken_up());
        }
        let acknowledged = self.acknowledge(reply.turns[0], reply.changed_nothing, remarks).await;
        match failure.and_then(FutureExt::now_or_never) {
            Some(Ok(why)) => Err(anyhow!(why).into()),
            _ => acknowledged,
        }
    }
}

fn intent(request: SubmitRequest, directory_is_default: bool) -> Intent {
    Intent {
        policy: request.approve().into(),
        checkout: request.checkout().into(),
        on_limit: request.on_limit().into(),
        questions: request.questions().into(),
        fork_of: request.fork_of,
        name: request.name,
        harness: request.harness,
        directory: request.directory,
        directory_is_default,
        in_task: request.in_task,
        session: request.session_id,
        after: request.after,
        handoff_from: request.handoff_from,
        options: request.options,
        delegate: request.delegate,
        base: request.base,
    }
}

/// A file that came with a clone must not turn prompts into commands.
fn choose_harness(spec: &mut Spec, project: &Project, config: &Config) -> Result<()> {
    let Some(name) = project.harness.as_ref().filter(|_| spec.harness.is_empty()) else {
        return Ok(());
    };
    let file = project.path.display();
    match config.harness(name) {
        Ok(harness) if harness.runs_commands => {
            reject!(
                FailedPrecondition,
                "{file}: `harness` must be an agent, and {name} would run each prompt as a command"
            )
        }
        Ok(_) => spec.harness.clone_from(name),
        Err(unusable) => reject!(FailedPrecondition, "{file}: {}", Error::from(unusable)),
    }
    Ok(())
}

/// Fills in all that its harness decides.
fn complete(
    mut spec: Spec,
    config: &Config,
    chosen_policy: Policy,
    environment: Option<&Environment>,
) -> Result<Spec> {
    let directory = Path::new(&spec.directory);
    let harness = match spec.harness.as_str() {
        "" => config.default_harness(environment, directory)?,
        name => config.harness(name)?,
    };
    spec.harness.clone_from(&harness.name);
    spec.runs_commands = harness.runs_commands;
    spec.check_handoff()?;
    spec.on_limit = match (spec.on_limit, config.on_limit) {
        (OnLimit::Unspecified, config::OnLimit::Wait) => OnLimit::Wait,
        (OnLimit::Unspecified, config::OnLimit::Fail) => OnLimit::Fail,
        (chosen, _) => chosen,
    };
    spec.questions = match (spec.questions, config.questions) {
        (Questions::Unspecified, config::Questions::Ask) => Questions::Ask,
        (Questions::Unspecified, config::Questions::Skip) => Questions::Skip,
        (chosen, _) => chosen,
    };
    spec.unrestrained = harness.asking() == Asking::Never;
    spec.never_asks = harness.never_asks(spec.policy.wire(), &spec.options)?;
    if spec.never_asks && chosen_policy.needs_asking() {
        reject!(
            InvalidArgument,
            "{} has no mode in which it asks before it acts, so `--approve {}` cannot be kept",
            harness.name,
            chosen_policy.word()
        );
    }
    harness.require(environment, directory)?;
    Ok(spec)
}

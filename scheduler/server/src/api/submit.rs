//! `Submit` and `Send`.

use std::path::Path;
use std::sync::Arc;

use lanes_proto::Word;
use lanes_proto::v1::{Environment, Policy, Prompt, SendRequest, SubmitRequest, SubmitResponse};

use super::{Api, Call, request};
use crate::engine::{Caller, Core, Ending, Result, fingerprint};
use lanes_core::refuse;
use lanes_core::{Millis, NewTurn, Request, Spec, TaskId, TurnKey};
use lanes_setup::config::Config;
use lanes_setup::harness::{Asking, SHELL, needs_asking};

/// A turn that has passed its checks.
pub(super) struct Draft {
    pub prompt: Prompt,
    pub environment: Option<Environment>,
    pub turn: NewTurn,
}

impl Api {
    pub(super) async fn submit(&self, call: Call<SubmitRequest>) -> Result<SubmitResponse> {
        let Call { caller, origin, request: mut wish } = call;
        let environment = request::environment(wish.environment.take())?;
        let must_not_queue = std::mem::take(&mut wish.refuse_if_checkout_held);
        let id = request::request_id(&wish.request_id, &wish)?;
        let turn = NewTurn {
            request: id,
            ttl: request::duration(wish.ttl, "ttl")?,
            origin,
            ..NewTurn::default()
        };
        let mut draft = Draft { prompt: wish.prompt.take().unwrap_or_default(), environment, turn };

        let checkout = wish.checkout();
        let prepared = self.engine.read(move |core| {
            Ok(match core.repeated(&draft.turn.request)? {
                Some(key) => Err(core.acknowledge(key, true)?),
                None => Ok((core.specify(caller, wish, &mut draft)?, draft)),
            })
        });
        let ((mut spec, config), mut draft) = match prepared.await? {
            Ok(prepared) => prepared,
            Err(first_answer) => return Ok(first_answer),
        };
        if let Some(source) = spec.handoff_from {
            draft.prompt.text = self.handoff_prompt(source, &draft.prompt.text).await?;
        }
        draft.prompt = request::prompt(Some(draft.prompt))?;
        if spec.adopted.is_some() {
            spec.directory = self.session_directory(&spec, draft.environment.clone()).await?;
        }

        let submitted = self.place(spec, checkout, &config, move |core, spec| {
            // Two tries of one request may both have come this far.
            if let Some(key) = core.repeated(&draft.turn.request)? {
                return core.acknowledge(key, true);
            }
            let key = core.step(|core, now| core.create(spec, draft, must_not_queue, now))?;
            core.acknowledge(key, false)
        });
        submitted.await
    }

    pub(super) async fn send(&self, call: Call<SendRequest>) -> Result<SubmitResponse> {
        let Call { caller, origin, request: mut wish } = call;
        let environment = request::environment(wish.environment.take())?;
        let sent = self.engine.read(move |core| {
            let task = core.resolve(caller, &wish.task)?;
            wish.task = task.to_string();
            let id = request::request_id(&wish.request_id, &wish)?;
            if let Some(key) = core.repeated(&id)? {
                return core.acknowledge(key, true);
            }
            let turn = NewTurn {
                request: id,
                ttl: request::duration(wish.ttl, "ttl")?,
                now: wish.now,
                origin,
                ..NewTurn::default()
            };
            let mut draft = Draft { prompt: request::prompt(wish.prompt)?, environment, turn };
            core.attribute(caller, &mut draft)?;
            core.reload_config()?;
            core.check_reopening(task)?;
            let spec = core.world.tasks[task].spec.clone();
            request::directory(&spec.directory)?;
            let key = core.step(|core, now| {
                core.enqueue(&spec, draft, |core, turn| Ok(core.world.send(task, turn, now)?))
            })?;
            core.acknowledge(key, false)
        });
        sent.await
    }
}

impl Core {
    /// The turn that a request id already stands for.
    fn repeated(&self, request: &Option<Request>) -> Result<Option<TurnKey>> {
        let Some(Request { id, .. }) = request else { return Ok(None) };
        match self.store.requested(id)? {
            Some(turn) if turn.request != *request => {
                let task = self.task(turn.key.task)?;
                refuse!(
                    Taken,
                    "request id `{id}` was used with other content, for turn {} of {}",
                    turn.key.seq,
                    task.name()
                )
            }
            turn => Ok(turn.map(|turn| turn.key)),
        }
    }

    fn acknowledge(&self, key: TurnKey, repeated: bool) -> Result<SubmitResponse> {
        Ok(SubmitResponse {
            task: Some(self.view_task(key.task)?),
            turn: Some(self.view_turn(key)?),
            repeated,
            remarks: Vec::new(),
        })
    }

    /// A turn from an agent carries its root's environment, not whatever the agent has made of it.
    fn attribute(&mut self, caller: Caller, draft: &mut Draft) -> Result<()> {
        draft.turn.caller = self.agent(caller)?;
        if let Some(agent) = draft.turn.caller {
            draft.environment = self.root_environment(agent)?;
        }
        Ok(())
    }

    /// A closed task's session may have gone to another task.
    pub(super) fn check_reopening(&self, id: TaskId) -> Result<()> {
        let task = &self.world.tasks[id];
        if let Some(session) = task.session.as_ref().filter(|_| task.closed)
            && let Some(owner) =
                self.session_owner(&task.spec.harness, session)?.filter(|owner| owner.id != id)
        {
            refuse!(
                Taken,
                "the session of {0} now belongs to {1}; send to {1}, or `lanes close {1}` first",
                task.name(),
                owner.name()
            );
        }
        Ok(())
    }

    /// Works out what the new task is to be, but for its place in a checkout.
    fn specify(
        &mut self,
        caller: Caller,
        wish: SubmitRequest,
        draft: &mut Draft,
    ) -> Result<(Spec, Arc<Config>)> {
        let config = self.reload_config()?;
        self.attribute(caller, draft)?;
        request::name(&wish.name)?;
        if !wish.session_id.is_empty() {
            self.person(caller, "continue a harness's own session")?;
        }
        if let Some(agent) = draft.turn.caller {
            // An ancestor is out of reach as well, but the cycle is the better reason.
            let named = wish.after.iter().map(|name| self.resolve(Caller(None), name));
            let named = named.collect::<Result<Vec<_>>>()?;
            self.world.refuse_cycle(agent, &named)?;
        }
        let after =
            wish.after.iter().map(|name| self.resolve(caller, name)).collect::<Result<_>>()?;
        let handoff_from = (!wish.handoff_from.is_empty())
            .then(|| self.resolve(caller, &wish.handoff_from))
            .transpose()?;
        let parent = draft.turn.caller.map(|parent| &self.world.tasks[parent].spec);
        let source = handoff_from.map(|source| &self.world.tasks[source].spec);

        let directory = match source.or(parent) {
            _ if !wish.directory.is_empty() && source.is_none() => &wish.directory,
            Some(related) => &related.directory,
            None if !wish.session_id.is_empty() => "/",
            None => refuse!(Invalid, "a task needs a directory"),
        };
        let directory = request::directory(directory)?;
        let harness = match parent {
            _ if !wish.harness.is_empty() => config.harness(&wish.harness)?,
            Some(parent) => config.harness(&parent.harness)?,
            None => config.default_harness(draft.environment.as_ref(), Path::new(&directory))?,
        };
        let policy = match wish.approve() {
            Policy::Unspecified => parent.map_or(Policy::Unspecified, |parent| parent.policy),
            policy => policy,
        };
        if source.is_some() && harness.name == SHELL {
            refuse!(
                Invalid,
                "a handoff is prose, and {SHELL} would run it; name an agent with -a, or use `lanes run -a {SHELL} --after`"
            );
        }
        // A parent's mode may be what restrains it.
        let like =
            parent.filter(|parent| parent.harness == harness.name && parent.policy == policy);
        let mut options = like.map(|parent| parent.options.clone()).unwrap_or_default();
        options.extend(wish.options.clone());
        let never_asks = harness.never_asks(policy, &options)?;
        if never_asks && needs_asking(wish.approve()) {
            refuse!(
                Invalid,
                "{} has no mode in which it asks before it acts, so `--approve {}` cannot be kept",
                harness.name,
                policy.word()
            );
        }
        let title = match source {
            Some(source) if draft.prompt.text.trim().is_empty() => source.title.clone(),
            _ => request::title(&draft.prompt.text),
        };
        let spec = Spec {
            name: wish.name,
            title,
            harness: harness.name.clone(),
            directory,
            policy,
            never_asks,
            unrestrained: harness.asking == Asking::Never,
            options,
            timeouts: request::timeouts(wish.timeouts)?,
            adopted: Some(wish.session_id).filter(|session| !session.is_empty()),
            delegate: wish.delegate,
            parent: draft.turn.caller,
            after,
            handoff_from,
            ..Spec::default()
        };
        self.check_claims(&spec)?;
        Ok((spec, config))
    }

    /// Refuses a name or a session that another task has.
    fn check_claims(&self, spec: &Spec) -> Result<()> {
        let name = &spec.name;
        if self.store.named(name)?.is_some() {
            refuse!(
                Taken,
                "there is already a task `{name}`; continue it with `lanes send {name}`, or choose another name"
            );
        }
        if let Some(session) = &spec.adopted
            && let Some(owner) = self.session_owner(&spec.harness, session)?
        {
            refuse!(
                Taken,
                "session {session} belongs to {0}; continue it with `lanes send {0}`, or free it with `lanes close {0}`",
                owner.name()
            );
        }
        Ok(())
    }

    pub(super) fn create(
        &mut self,
        mut spec: Spec,
        draft: Draft,
        must_not_queue: bool,
        now: Millis,
    ) -> Result<TurnKey> {
        self.check_claims(&spec)?;
        let id = TaskId(fastrand::u64(..1 << TaskId::BITS));
        for name in request::names(&spec.title, id) {
            if spec.name.is_empty() && self.store.named(&name)?.is_none() {
                spec.name = name;
            }
        }
        for &related in spec.after.iter().chain(&spec.parent).chain(&spec.handoff_from) {
            self.load(related)?;
        }
        self.enqueue(&spec.clone(), draft, |core, turn| {
            let key = core.world.submit(id, spec, turn, now)?;
            let task = &core.world.tasks[id];
            let held = task.hold().filter(|_| must_not_queue && task.awaiting.is_empty());
            if let Some(holder) = held.and_then(|root| core.world.checkout_holder(root)) {
                refuse!(CheckoutHeld, "{holder} is working in this checkout");
            }
            Ok(key)
        })
    }

    /// Has the model `accept` a turn, and keeps its prompt and environment.
    fn enqueue(
        &mut self,
        spec: &Spec,
        draft: Draft,
        accept: impl FnOnce(&mut Self, NewTurn) -> Result<TurnKey>,
    ) -> Result<TurnKey> {
        let Draft { prompt, environment, mut turn } = draft;
        if self.world.closing {
            return Err(Ending::Shutdown.into());
        }
        let harness = self.config.harness(&spec.harness)?;
        harness.require(environment.as_ref(), Path::new(&spec.directory))?;
        turn.limits = self.config.limits(harness, &spec.timeouts);
        turn.title = request::title(&prompt.text);
        turn.environment = fingerprint(environment.as_ref());
        if let Some(agent) = turn.caller {
            self.load(agent)?;
            turn.text = prompt.text.clone();
        }
        let key = accept(self, turn)?;
        self.keep_environment(key.task, environment.as_ref())?;
        self.lend_environment(key.task)?;
        self.prompts.push((key, prompt));
        Ok(key)
    }
}

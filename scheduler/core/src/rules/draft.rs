//! What a new task takes from the tasks around it, before the disk and the config are asked.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::command::Caller;
use crate::records::Records;
use crate::refusal::Refusal;
use crate::rows::*;

/// What was asked for. Tasks go by name, and what is empty was left out.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub name: String,
    pub harness: String,
    pub directory: String,
    /// `directory` is only where the client stands.
    pub directory_is_default: bool,
    pub in_task: String,
    pub session: String,
    pub after: Vec<String>,
    pub handoff_from: String,
    pub policy: Policy,
    pub options: BTreeMap<String, String>,
    pub checkout: Checkout,
    pub delegate: bool,
    pub on_limit: OnLimit,
    /// A task, or else a git revision.
    pub base: String,
    pub questions: Questions,
    pub fork_of: String,
}

/// A task as far as the records decide it. An empty harness is the config's to choose.
#[derive(Clone, Debug)]
pub struct Draft {
    pub spec: Spec,
    pub place_is_default: bool,
    /// For a child, its root's.
    pub environment: Option<EnvironmentRef>,
    /// The tasks that it names, whose worktrees must be made first.
    pub related: Vec<TaskId>,
    pub base: Base,
    /// Its parent, or the task that it takes over from or is a fork of.
    pub earlier: Option<Spec>,
    /// The parent first.
    pub ancestors: Vec<Spec>,
    /// It was not put in another task's directory or a session's, nor started by an agent.
    pub stands_alone: bool,
}

impl Records<'_> {
    pub fn draft(self, caller: Caller, intent: Intent) -> Result<Draft, Refusal> {
        if !intent.fork_of.is_empty() {
            return self.draft_fork(caller, intent);
        }
        let adopted = Some(intent.session).filter(|session| !session.is_empty());
        if adopted.is_some() {
            caller.must_be_person("continue a harness's own session")?;
        }
        let resolve_all = |caller| intent.after.iter().map(move |name| self.resolve(caller, name));
        if let Caller::Agent(agent) = caller {
            // An ancestor is out of reach as well, but the cycle is the better reason.
            let named: Vec<_> = resolve_all(Caller::Person).collect::<Result<_, _>>()?;
            self.world.refuse_cycle(agent, &named)?;
        }
        let after: Vec<_> = resolve_all(caller).collect::<Result<_, _>>()?;
        let named = |name: &str| match name {
            "" => Ok(None),
            name => self.task(self.resolve(caller, name)?).map(Some),
        };
        let source = named(&intent.handoff_from)?;
        let host = named(&intent.in_task)?;
        let parent = caller.agent().map(|agent| self.task(agent)).transpose()?;
        if let Some(source) = source.as_ref().filter(|source| !source.settled) {
            return Err(Refusal::HandoffUnsettled(source.spec.name.clone()));
        }

        let base = match self.resolve(caller, &intent.base) {
            Ok(task) => Some(self.task(task)?),
            Err(Refusal::Unnamed | Refusal::NoSuchTask(_)) => None,
            Err(refusal) => return Err(refusal),
        };
        if let Some(base) = base.as_ref().filter(|base| !base.has_own_worktree()) {
            return Err(Refusal::NoWorktree(base.spec.name.clone()));
        }

        let given = Some(intent.directory.as_str()).filter(|directory| !directory.is_empty());
        let chosen = (host.as_ref().map(|host| host.spec.directory.as_str()))
            .or(given.filter(|_| !intent.directory_is_default))
            .or(source.as_ref().map(|source| source.spec.directory.as_str()));
        let is_chosen = |task: &&Cow<Task>| chosen == Some(task.spec.directory.as_str());
        host.iter()
            .chain(&source)
            .filter(is_chosen)
            .try_for_each(|task| task.require_unreleased())?;
        let directory = chosen
            .or(given)
            .or(parent.as_ref().map(|parent| parent.spec.directory.as_str()))
            .or(adopted.as_ref().map(|_| "/"))
            .ok_or(Refusal::NoDirectory)?;
        let checkout = if intent.base.is_empty() { intent.checkout } else { Checkout::Worktree };
        let place_is_default = chosen.is_none() && adopted.is_none();
        let stands_alone =
            host.is_none() && source.is_none() && parent.is_none() && adopted.is_none();
        let mut spec = Spec {
            name: intent.name,
            title: source.as_ref().map(|source| source.spec.title.clone()).unwrap_or_default(),
            harness: intent.harness,
            directory: directory.to_owned(),
            checkout,
            policy: intent.policy,
            options: intent.options,
            adopted,
            delegate: intent.delegate,
            on_limit: intent.on_limit,
            questions: intent.questions,
            parent: caller.agent(),
            after,
            handoff_from: source.as_ref().map(|source| source.id),
            ..Spec::default()
        };
        if let Some(parent) = &parent {
            spec.inherit(&parent.spec);
        }
        let related = spec.after.iter().copied().chain(spec.handoff_from);
        let related = related.chain(host.iter().chain(&base).map(|task| task.id)).collect();
        let above = caller.agent().map(|agent| self.ancestors(agent)).transpose()?;
        let above = caller.agent().into_iter().chain(above.unwrap_or_default());
        let ancestors = above.map(|id| Ok(self.task(id)?.spec.clone()));
        Ok(Draft {
            ancestors: ancestors.collect::<Result<_, Refusal>>()?,
            spec,
            place_is_default,
            environment: caller
                .agent()
                .map(|agent| self.inherited_environment(agent))
                .transpose()?,
            related,
            base: match base {
                Some(task) => Base::Task(task.id),
                None if intent.base.is_empty() => Base::AsItIs,
                None => Base::Revision(intent.base),
            },
            earlier: parent.or(source).map(|task| task.spec.clone()),
            stands_alone,
        })
    }

    /// A fork is as its source is, but for what is asked otherwise, in a worktree with the same files.
    fn draft_fork(self, caller: Caller, mut intent: Intent) -> Result<Draft, Refusal> {
        caller.must_be_person("fork a task")?;
        let source = self.task(self.resolve(caller, &std::mem::take(&mut intent.fork_of))?)?;
        let Spec { name, harness, directory, .. } = source.spec.clone();
        let can_fork = self.world.offers.get(&harness).is_none_or(|offer| offer.can_fork);
        if source.spec.runs_commands || !can_fork {
            return Err(Refusal::CannotFork { task: name, harness });
        }
        if !source.settled {
            return Err(Refusal::ForkUnsettled(name));
        }
        let session = source.session.clone().filter(|_| source.has_history);
        let session = session.ok_or(Refusal::NothingToFork(name))?;
        let (start, base) = match (&source.workspace, &source.spec.worktree) {
            (Workspace::Released { target }, Some(tree)) => {
                (directory.replacen(&tree.path, &tree.origin, 1), Base::Revision(target.clone()))
            }
            _ => (directory.clone(), Base::Task(source.id)),
        };
        let intent = Intent { directory: start, checkout: Checkout::Worktree, ..intent };
        let mut draft = self.draft(caller, Intent { directory_is_default: false, ..intent })?;
        let mut earlier = source.spec.clone();
        earlier.options.extend(source.changed_options.clone());
        draft.spec.inherit(&earlier);
        draft.spec.options =
            earlier.options.clone().into_iter().chain(draft.spec.options).collect();
        (draft.spec.timeouts, draft.spec.budget) = (earlier.timeouts.clone(), earlier.budget);
        draft.spec.fork = Some(Fork { task: source.id, session, directory });
        Ok(Draft { base, earlier: Some(earlier), ..draft })
    }
}

impl Spec {
    fn inherit(&mut self, parent: &Self) {
        if self.harness.is_empty() {
            self.harness.clone_from(&parent.harness);
        }
        if self.policy == Policy::Unspecified {
            self.policy = parent.policy;
        }
        if self.on_limit == OnLimit::Unspecified {
            self.on_limit = parent.on_limit;
        }
        if self.questions == Questions::Unspecified {
            self.questions = parent.questions;
        }
        self.memory = parent.memory;
        // A parent's mode may be what restrains it.
        if self.harness == parent.harness && self.policy == parent.policy {
            let own = std::mem::replace(&mut self.options, parent.options.clone());
            self.options.extend(own);
        }
    }

    /// Decides whether it holds its checkout, once `root` and `runs_commands` are known.
    pub fn decide_checkout(&mut self, shared_by_default: bool) {
        self.checkout = match self.checkout {
            Checkout::Worktree => Checkout::Worktree,
            _ if self.root.is_none() => Checkout::Unspecified,
            _ if self.runs_commands => Checkout::Shared,
            Checkout::Unspecified if shared_by_default => Checkout::Shared,
            Checkout::Unspecified => Checkout::Exclusive,
            chosen => chosen,
        };
    }

    /// Whether both work in one repository, or outside git in one directory.
    pub fn is_in_project_of(&self, other: &Self) -> bool {
        self.repository == other.repository
            && (self.repository.is_some() || self.directory == other.directory)
    }

    /// A handoff is prose, which a harness that runs commands would run.
    pub fn check_handoff(&self) -> Result<(), Refusal> {
        match self.handoff_from {
            Some(_) if self.runs_commands => {
                Err(Refusal::HandoffToCommands { harness: self.harness.clone() })
            }
            _ => Ok(()),
        }
    }
}

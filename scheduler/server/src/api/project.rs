//! A project's settings: reading them, accepting them, and giving them to a new task.

use std::path::Path;

use lanes_core::{Checkout, Commands, Spec, Trust, Verb};
use lanes_proto::v1::{self, GetProjectRequest, SubmitRequest};
use lanes_setup::project::{self, DEFAULT_REPAIRS, Project};
use tonic::Code;

use super::request::locate;
use super::{Api, Call};
use crate::error::{Error, Result, reject};

/// A project's file as it is now.
pub(super) struct Found {
    pub project: Project,
    trust: Trust,
    is_trusted: bool,
}

/// What a submitter gives in place of the project's settings. `Some(None)` is no command.
pub(super) struct Overrides {
    setup: Option<Option<String>>,
    check: Option<Option<String>>,
    repairs: Option<u32>,
}

impl Api {
    pub(super) async fn get_project(
        &self,
        Call { caller, request, .. }: Call<GetProjectRequest>,
    ) -> Result<v1::Project> {
        let found = match request.task.as_str() {
            "" => self.project_in(request.directory).await?,
            task => {
                let task = self.task(self.resolve(caller, task).await?).await?;
                require(self.project_of(&task.spec).await?, &task.spec)?
            }
        };
        Ok(found.view())
    }

    pub(super) async fn trust(
        &self,
        Call { caller, request, .. }: Call<v1::Project>,
    ) -> Result<v1::Project> {
        caller.must_be_person("accept a project's commands")?;
        let folder = Path::new(&request.path).parent().unwrap_or(Path::new(""));
        let found = self.project_in(folder.to_string_lossy().into_owned()).await?;
        let now = found.view();
        if (&now.copy, &now.setup, &now.check) != (&request.copy, &request.setup, &request.check) {
            reject!(
                FailedPrecondition,
                "{} has changed since it was shown; look at it again",
                now.path
            );
        }
        self.engine.call(caller, Verb::Trust(found.trust)).await?;
        Ok(v1::Project { trusted: true, ..now })
    }

    async fn project_in(&self, directory: String) -> Result<Found> {
        let spec = self.on_disk(move || locate(Spec { directory, ..Spec::default() })).await?;
        require(self.project_of(&spec).await?, &spec)
    }

    /// An agent can edit the copy in its worktree, so that of the person's checkout is read.
    pub(super) async fn project_of(&self, spec: &Spec) -> Result<Option<Found>> {
        let (Some(root), Some(place)) = (spec.root.clone(), spec.repository.clone()) else {
            return Ok(None);
        };
        let checkout = self.engine.read(move |reader| Ok(reader.records().origin(root)?)).await?;
        let bad = |error| Error::Rejected(Code::FailedPrecondition, format!("{error:#}"));
        let loaded = self.on_disk(move || Project::load(Path::new(&checkout)).map_err(bad));
        let Some(project) = loaded.await? else { return Ok(None) };
        let Project { copy, setup, check, .. } = project.clone();
        let is_harmless = setup.is_none() && check.is_none();
        let trust = Trust { place, commands: Commands { copy, setup, check } };
        let asked = trust.clone();
        let is_trusted =
            is_harmless || self.engine.read(move |it| Ok(it.store.trusts(&asked)?)).await?;
        Ok(Some(Found { project, trust, is_trusted }))
    }
}

fn require(found: Option<Found>, spec: &Spec) -> Result<Found> {
    match (found, &spec.root) {
        (Some(found), _) => Ok(found),
        (None, Some(root)) => {
            reject!(NotFound, "the repository of {root} has no {}", project::FILE)
        }
        (None, None) => {
            reject!(
                NotFound,
                "{} is in no git checkout, so it has no {}",
                spec.directory,
                project::FILE
            )
        }
    }
}

impl Found {
    fn view(&self) -> v1::Project {
        let Project {
            path,
            worktree,
            harness,
            copy,
            setup,
            check,
            repairs,
            max_cost,
            max_tokens,
            memory,
        } = self.project.clone();
        v1::Project {
            path: path.to_string_lossy().into_owned(),
            worktree,
            harness: harness.unwrap_or_default(),
            copy,
            setup: setup.unwrap_or_default(),
            check: check.unwrap_or_default(),
            repairs: repairs.unwrap_or(DEFAULT_REPAIRS),
            trusted: self.is_trusted,
            budget: Some(lanes_setup::bounds::budget(max_cost, max_tokens)),
            max_memory_bytes: memory.map(|size| size.0),
        }
    }
}

impl Overrides {
    pub fn of(request: &SubmitRequest) -> Result<Self> {
        let bad = |error| Error::Rejected(Code::InvalidArgument, format!("{error:#}"));
        Ok(Self {
            setup: request.setup.as_deref().map(project::command).transpose().map_err(bad)?,
            check: request.check.as_deref().map(project::command).transpose().map_err(bad)?,
            repairs: request.repairs.map(project::repairs).transpose().map_err(bad)?,
        })
    }

    /// Fixes a task's commands, once its checkout is decided. `earlier` is its parent, which passes
    /// on all of its own, or the task that it takes over from, which passes on its check.
    pub fn apply(
        mut self,
        spec: &mut Spec,
        found: Option<&Found>,
        earlier: Option<&Spec>,
    ) -> Result<()> {
        let has_worktree = spec.checkout == Checkout::Worktree;
        let is_asked_for = self.setup.is_some();
        let here = Path::new(&spec.directory).strip_prefix(spec.place()).unwrap_or(Path::new(""));
        let here = here.to_string_lossy().into_owned();
        let folder = |is_given, earliers: Option<&String>| match is_given {
            true => here.clone(),
            false => earliers.cloned().unwrap_or_default(),
        };
        spec.setup_folder = folder(
            is_asked_for,
            earlier.filter(|_| spec.parent.is_some()).map(|it| &it.setup_folder),
        );
        spec.check_folder = folder(self.check.is_some(), earlier.map(|it| &it.check_folder));
        let mut commands = found.map(|found| found.trust.commands.clone()).unwrap_or_default();
        if let Some(earlier) = earlier {
            self.repairs.get_or_insert(earlier.repairs);
            if spec.parent.is_some() {
                commands = earlier.commands.clone();
            } else if earlier.commands.check.is_some() {
                self.check.get_or_insert(earlier.commands.check.clone());
            }
        }
        if let Some(untrusted) = found.filter(|found| !found.is_trusted) {
            let runs_setup = has_worktree || spec.delegate;
            if (self.check.is_none() && commands.check.is_some())
                || (self.setup.is_none() && commands.setup.is_some() && runs_setup)
            {
                return Err(Error::Untrusted(untrusted.project.path.clone()));
            }
            commands.setup = None;
        }
        spec.commands = Commands {
            copy: commands.copy,
            setup: self.setup.unwrap_or(commands.setup),
            check: self.check.unwrap_or(commands.check),
        };
        spec.sets_up = spec.commands.setup.is_some() && (has_worktree || is_asked_for);
        let projects = found.and_then(|found| found.project.repairs);
        spec.repairs = self.repairs.or(projects).unwrap_or(DEFAULT_REPAIRS);
        Ok(())
    }
}

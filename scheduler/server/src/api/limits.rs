//! What a task's lanes are held to.

use lanes_core::{Limits, Spec};
use lanes_proto::size;
use lanes_setup::bounds::LEAST_BYTES;
use lanes_setup::config::Config;
use lanes_setup::project::Project;

use crate::error::{Result, reject};

/// By the config as it is now.
pub fn of(spec: &Spec, config: &Config) -> Result<Limits> {
    let mut limits = config.limits(config.harness(&spec.harness)?, &spec.timeouts);
    limits.memory = spec.memory.unwrap_or(limits.memory);
    Ok(limits.into())
}

pub fn given_memory(bytes: Option<u64>) -> Result<Option<u64>> {
    if let Some(1..LEAST_BYTES) = bytes {
        reject!(InvalidArgument, "`max_memory_bytes` must be 0 or at least {}", size(LEAST_BYTES));
    }
    Ok(bytes)
}

/// A new task's own bound, if it is not to follow the config.
pub fn own_memory(
    spec: &Spec,
    given: Option<u64>,
    parent: Option<&Spec>,
    project: Option<&Project>,
    config: &Config,
) -> Result<Option<u64>> {
    let harnesses = config.harness(&spec.harness)?.memory();
    let projects = project.and_then(|project| project.memory).filter(|_| harnesses.is_none());
    let own = given.or(spec.memory).or(projects.map(|size| size.0));
    let Some(parent) = parent else { return Ok(own) };
    // An agent must not get round its bound by handing the work to a child.
    let most = of(parent, config)?.memory;
    match of(&Spec { memory: own, ..spec.clone() }, config)?.memory {
        bound if most == 0 || (1..=most).contains(&bound) => Ok(own),
        _ if given.is_none() => Ok(Some(most)),
        _ => reject!(
            PermissionDenied,
            "{} is bound to {} of memory, and cannot give a child more",
            parent.name,
            size(most)
        ),
    }
}

//! What a landing is doing, or why it failed.

use lanes_core::{Holder, Landing, LandingStage, Task, World};

pub fn landing(world: &World, task: &Task, landing: &Landing) -> String {
    let into = &landing.into;
    let other = world.landing_obstacle(task).filter(|holder| *holder != Holder::Task(task.id));
    match (&landing.stage, other) {
        (LandingStage::Failed { why, .. }, _) => why.clone(),
        (LandingStage::Landed(landed), _) => landed.remark.clone(),
        (LandingStage::SettingUp(_), _) => {
            "its check failed after the rebase, so its set-up runs again".to_owned()
        }
        (LandingStage::Waiting, Some(holder)) => {
            format!("{} is at work in its worktree", world.name_of(&holder))
        }
        (LandingStage::Waiting, None) => {
            "it waits for its own work to end, and for its turn".to_owned()
        }
        (LandingStage::Rebasing, _) => format!("it is being committed and rebased on {into}"),
        (LandingStage::Checking(_), _) => format!("it is being checked on top of {into}"),
        (LandingStage::Repairing(_), _) => "it has gone back to its agent".to_owned(),
        (LandingStage::Moving(_), Some(holder)) => {
            format!("{} is at work in the checkout of {into}", world.name_of(&holder))
        }
        (LandingStage::Moving(_), None) => format!("{into} is being moved to it"),
        (LandingStage::Releasing(_), _) => {
            format!("{into} has it, and its worktree is being removed")
        }
    }
}

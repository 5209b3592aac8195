//! Agents that were started elsewhere and checked in.

use lanes_proto::v1::PresenceStatus;
use serde::{Deserialize, Serialize};

use super::wait::Holder;
use super::{Millis, Refusal, World};
use crate::refuse;

/// How long a session is still listed once it has finished or gone stale.
pub const REMEMBERED: u64 = 24 * 60 * 60 * 1000;
pub const GUEST_LIMIT: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guest {
    pub session: String,
    pub agent: String,
    /// The real path of its git checkout, or else of its directory.
    pub project: String,
    pub pid: u32,
    pub run: String,
    pub roles: Vec<String>,
    /// The session that started it.
    pub parent: String,
    /// It holds `project` as a running turn would.
    pub lease: bool,
    /// It lost its lease to a missed heartbeat, and has not taken it again.
    pub lapsed: bool,
    pub started: Millis,
    pub seen: Millis,
    /// It checked out, at `seen`.
    pub finished: bool,
}

impl World {
    /// When a guest's work ended, or counts as ended unless a heartbeat comes first.
    pub(super) fn end_of(&self, guest: &Guest) -> Millis {
        match self.settings.stale {
            _ if guest.finished => guest.seen,
            0 => Millis(u64::MAX),
            stale => guest.seen + stale,
        }
    }

    /// Derived from the time, so that going stale needs no timer and no write.
    pub fn guest_status(&self, guest: &Guest, now: Millis) -> PresenceStatus {
        match self.end_of(guest) <= now {
            _ if guest.finished => PresenceStatus::Finished,
            true => PresenceStatus::Stale,
            false => PresenceStatus::Active,
        }
    }

    /// Those that are not yet to be forgotten.
    pub fn known_guests(&self, now: Millis) -> impl Iterator<Item = &Guest> {
        self.guests.values().filter(move |guest| self.end_of(guest) + REMEMBERED > now)
    }

    /// Announces a session, or updates one. What is left empty stays as it was, and so does a lease.
    pub fn check_in(&mut self, mut new: Guest, now: Millis) -> Result<(), Refusal> {
        self.lapse_leases(now);
        self.forget_guests(now);
        (new.started, new.seen) = (now, now);
        match self.guests.get(&new.session).filter(|old| !old.finished).cloned() {
            Some(old) if (&old.agent, &old.project) != (&new.agent, &new.project) => refuse!(
                Taken,
                "session {0} is that of {1} in {2}; choose another id, or `lanes checkout --session {0}` first",
                old.session,
                old.agent,
                old.project
            ),
            Some(old) => {
                keep_unless_given(&mut new.pid, old.pid);
                keep_unless_given(&mut new.run, old.run);
                keep_unless_given(&mut new.roles, old.roles);
                keep_unless_given(&mut new.parent, old.parent);
                new.lease |= old.lease;
                (new.started, new.lapsed) = (old.started, old.lapsed && !new.lease);
            }
            None => self.make_room_for_guest(now)?,
        }
        let own = Holder::Guest(new.session.clone());
        if new.lease && self.holds().get(&new.project).is_some_and(|holder| *holder != own) {
            refuse!(
                CheckoutHeld,
                "{} holds {}; try again when it is done, or work in a worktree of your own",
                self.checkout_holder(&new.project).unwrap_or_default(),
                new.project
            );
        }
        self.guests.insert(new.session.clone(), new);
        Ok(())
    }

    /// It never brings a lease back: others may have worked in the checkout since.
    pub fn heartbeat(&mut self, session: String, now: Millis) -> Result<(), Refusal> {
        self.lapse_leases(now);
        if self.guests.get(&session).is_none_or(|guest| guest.finished) {
            refuse!(WrongState, "session {session} has checked out; `lanes checkin` starts anew");
        }
        self.guests.edit(session).seen = now;
        Ok(())
    }

    pub fn check_out(&mut self, session: String, now: Millis) {
        if self.guests.get(&session).is_some_and(|guest| !guest.finished) {
            let guest = self.guests.edit(session);
            (guest.finished, guest.lease, guest.seen) = (true, false, now);
        }
    }

    /// Only a lease sets a deadline, since only a lease keeps anything waiting.
    pub(super) fn lapse_leases(&mut self, now: Millis) {
        let leases = self.guests.values().filter(|guest| guest.lease && self.settings.stale > 0);
        let ends: Vec<_> =
            leases.map(|guest| (guest.session.clone(), self.end_of(guest))).collect();
        for (session, end) in ends {
            if self.has_come(end, now) {
                let guest = self.guests.edit(session);
                (guest.lease, guest.lapsed) = (false, true);
            }
        }
    }

    /// Done as each session arrives, which is the only way that there get to be more.
    fn forget_guests(&mut self, now: Millis) {
        let old = self.guests.values().filter(|guest| self.end_of(guest) + REMEMBERED <= now);
        for session in old.map(|guest| guest.session.clone()).collect::<Vec<_>>() {
            self.guests.remove(session);
        }
    }

    fn make_room_for_guest(&mut self, now: Millis) -> Result<(), Refusal> {
        if self.guests.len() < GUEST_LIMIT {
            return Ok(());
        }
        let ends = self.guests.values().map(|guest| (self.end_of(guest), &guest.session));
        let Some((_, session)) = ends.min().filter(|(end, _)| *end <= now) else {
            refuse!(
                Limit,
                "{GUEST_LIMIT} sessions are checked in, the most there may be; `lanes checkout` ends one"
            )
        };
        self.guests.remove(session.clone());
        Ok(())
    }
}

fn keep_unless_given<T: Default + PartialEq>(given: &mut T, old: T) {
    if *given == T::default() {
        *given = old;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STALE: u64 = 1000;

    fn world() -> World {
        let mut world = World::default();
        world.settings.stale = STALE;
        world
    }

    fn guest(session: impl ToString) -> Guest {
        Guest { session: session.to_string(), ..Guest::default() }
    }

    #[test]
    fn only_a_lease_sets_a_timer() {
        let mut world = world();
        world.check_in(guest("a"), Millis(0)).unwrap();
        world.advance(Millis(0));
        assert_eq!(world.deadline(), None);
        world.check_in(Guest { lease: true, ..guest("a") }, Millis(5)).unwrap();
        world.advance(Millis(5));
        assert_eq!(world.deadline(), Some(Millis(5 + STALE)));
        world.advance(Millis(5 + STALE));
        assert_eq!((world.deadline(), world.checkout_holder("")), (None, None));
    }

    #[test]
    fn finished_and_stale_sessions_are_forgotten_after_a_day() {
        let mut world = world();
        world.check_in(guest("finished"), Millis(0)).unwrap();
        world.check_in(guest("stale"), Millis(0)).unwrap();
        world.check_out("finished".into(), Millis(0));
        assert_eq!(world.known_guests(Millis(REMEMBERED)).count(), 1);
        world.check_in(guest("new"), Millis(REMEMBERED + STALE)).unwrap();
        assert_eq!(world.guests.keys().collect::<Vec<_>>(), ["new"]);
    }

    #[test]
    fn at_the_limit_only_a_session_that_has_ended_makes_room() {
        let mut world = world();
        (0..GUEST_LIMIT).for_each(|number| world.check_in(guest(number), Millis(0)).unwrap());
        assert!(world.check_in(guest("more"), Millis(1)).unwrap_err().message.contains("1000"));
        world.check_out("7".into(), Millis(1));
        world.check_in(guest("more"), Millis(2)).unwrap();
        assert!(world.guests.len() == GUEST_LIMIT && !world.guests.contains_key("7"));
    }
}

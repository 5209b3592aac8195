//! Agents that were started elsewhere: checking in, leases, and going stale.

use std::path::Path;

use lanes_proto::v1::PresenceStatus;

use crate::refusal::{GUEST_LIMIT, Refusal};
use crate::rows::{Guest, REMEMBERED};
use crate::time::{Millis, Now};
use crate::world::{Holder, World};

/// Names a session. What is empty matches any.
#[derive(Clone, Debug, Default)]
pub struct GuestQuery {
    pub agent: String,
    pub session: String,
    /// A real path, and the checkout that it is in.
    pub directory: String,
    pub root: Option<String>,
}

impl GuestQuery {
    pub fn is_in(&self, project: &str) -> bool {
        match &self.root {
            Some(root) => root == project,
            None => self.directory.is_empty() || Path::new(&self.directory).starts_with(project),
        }
    }
}

impl Guest {
    /// How much longer it may stay silent, if there is a limit. A suspend does not count.
    pub(crate) fn time_left(&self, stale: u64, now: Now) -> Option<u64> {
        let silence = match self.seen_at_uptime {
            Some(seen) => now.uptime.0.saturating_sub(seen.0),
            None => now.wall.0.saturating_sub(self.seen.0),
        };
        (stale > 0).then(|| stale.saturating_sub(silence))
    }

    /// Derived from the time, so that going stale needs no timer and no write.
    pub(crate) fn status(&self, stale: u64, now: Now) -> PresenceStatus {
        match self.time_left(stale, now) {
            _ if self.finished => PresenceStatus::Finished,
            Some(0) => PresenceStatus::Stale,
            _ => PresenceStatus::Active,
        }
    }

    /// When its work ended, if it has.
    fn end(&self, stale: u64, now: Now) -> Option<Millis> {
        match self.status(stale, now) {
            PresenceStatus::Finished => Some(self.seen),
            PresenceStatus::Stale => Some(self.seen + stale),
            _ => None,
        }
    }

    fn is_forgotten(&self, stale: u64, now: Now) -> bool {
        self.end(stale, now).is_some_and(|end| end + REMEMBERED <= now.wall)
    }

    fn see(&mut self, now: Now) {
        self.seen = now.wall;
        self.seen_at_uptime = Some(now.uptime);
    }
}

impl World {
    pub(crate) fn known_guests(&self, now: Now) -> impl Iterator<Item = &Guest> {
        self.guests.values().filter(move |guest| !guest.is_forgotten(self.settings.stale, now))
    }

    /// Whether this step changed a guest in more than when it was last seen.
    pub(crate) fn has_news_of_guests(&self) -> bool {
        let status = |guest: &Guest| guest.status(self.settings.stale, self.now);
        self.guests.changes().any(|(_, was, is)| {
            was.zip(is).is_none_or(|(was, is)| {
                let Guest { seen, seen_at_uptime, .. } = *is;
                status(was) != status(is) || *is != Guest { seen, seen_at_uptime, ..was.clone() }
            })
        })
    }

    /// The one session that a query means. One that has finished is found only by its id.
    pub fn find_guest(&self, query: &GuestQuery, now: Now) -> Result<String, Refusal> {
        let matches = self.known_guests(now).filter(|guest| {
            let is_meant = match query.session.as_str() {
                "" => !guest.finished && query.is_in(&guest.project),
                session => guest.session == session,
            };
            is_meant && (query.agent.is_empty() || guest.agent == query.agent)
        });
        let matches: Vec<_> = matches.map(|it| (it.session.clone(), it.agent.clone())).collect();
        match &matches[..] {
            [(session, _)] => Ok(session.clone()),
            [] => Err(Refusal::NoSuchGuest),
            _ => Err(Refusal::SeveralGuests(matches)),
        }
    }

    /// An uptime that lies ahead is from before the machine restarted, and says nothing now.
    pub(crate) fn take_up_guests(&mut self) {
        for session in self.guests.keys().cloned().collect::<Vec<_>>() {
            self.guests.edit(session).seen_at_uptime.take_if(|seen| *seen > self.now.uptime);
        }
        self.reindex();
    }

    /// Announces a session, or updates one. What is left empty stays as it was, and so does a lease.
    pub(crate) fn check_in(&mut self, mut new: Guest) -> Result<(), Refusal> {
        self.lapse_leases();
        self.forget_guests();
        new.started = self.now.wall;
        new.see(self.now);
        match self.guests.get(&new.session).filter(|old| !old.finished).cloned() {
            Some(old) if old.agent != new.agent || old.project != new.project => {
                let Guest { session, agent, project, .. } = old;
                return Err(Refusal::GuestTaken { session, agent, project });
            }
            Some(old) => {
                keep_unless_given(&mut new.pid, old.pid);
                keep_unless_given(&mut new.run, old.run);
                keep_unless_given(&mut new.roles, old.roles);
                keep_unless_given(&mut new.parent, old.parent);
                new.lease |= old.lease;
                new.started = old.started;
                new.lapsed = old.lapsed && !new.lease;
            }
            None => self.make_room_for_guest()?,
        }
        let own = Holder::Guest(new.session.clone());
        let other = self.holds().remove(&new.project).filter(|holder| *holder != own);
        if let Some(holder) = other.filter(|_| new.lease) {
            return Err(Refusal::LeaseHeld { holder: self.name_of(&holder), project: new.project });
        }
        self.guests.insert(new.session.clone(), new);
        self.reindex();
        Ok(())
    }

    /// It never brings a lease back: others may have worked in the checkout since.
    pub(crate) fn heartbeat(&mut self, session: String) -> Result<(), Refusal> {
        self.lapse_leases();
        if self.guests.get(&session).is_none_or(|guest| guest.finished) {
            return Err(Refusal::CheckedOut(session));
        }
        self.guests.edit(session).see(self.now);
        Ok(())
    }

    pub(crate) fn check_out(&mut self, session: String) {
        if self.guests.get(&session).is_some_and(|guest| !guest.finished) {
            let guest = self.guests.edit(session);
            guest.finished = true;
            guest.lease = false;
            guest.see(self.now);
        }
    }

    /// Only a lease sets a deadline, since only a lease keeps anything waiting.
    pub(crate) fn lapse_leases(&mut self) {
        for session in self.leases.clone() {
            let guest = self.guests.get(&session).filter(|guest| guest.lease);
            let left = guest.and_then(|guest| guest.time_left(self.settings.stale, self.now));
            if left.is_some_and(|left| self.has_come(self.now.uptime + left)) {
                let guest = self.guests.edit(session);
                guest.lease = false;
                guest.lapsed = true;
            }
        }
    }

    /// Done as each session arrives, which is the only way that there get to be more.
    fn forget_guests(&mut self) {
        let old = self.guests.values().filter(|it| it.is_forgotten(self.settings.stale, self.now));
        for session in old.map(|guest| guest.session.clone()).collect::<Vec<_>>() {
            self.guests.remove(session);
        }
    }

    fn make_room_for_guest(&mut self) -> Result<(), Refusal> {
        if self.guests.len() < GUEST_LIMIT {
            return Ok(());
        }
        let end_of = |guest: &Guest| guest.end(self.settings.stale, self.now);
        let ended = self.guests.values().filter_map(|it| Some((end_of(it)?, it.session.clone())));
        let (_, oldest) = ended.min().ok_or(Refusal::TooManyGuests)?;
        self.guests.remove(oldest);
        Ok(())
    }
}

fn keep_unless_given<T: Default + PartialEq>(given: &mut T, old: T) {
    if *given == T::default() {
        *given = old;
    }
}

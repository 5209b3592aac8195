//! Questions, parking, steering, offers and forks.

mod forks;
mod offers;
mod parking;
mod questions;
mod steering;

use lanes_tests::agent::Event;
use lanes_tests::home::Home;

/// What the agents were answered, in order.
fn answers(home: &Home) -> Vec<String> {
    let events = home.ledger().entries.into_iter().map(|entry| entry.event);
    let answers = events.filter_map(|event| match event {
        Event::Answer { answer, .. } => Some(answer),
        _ => None,
    });
    answers.collect()
}

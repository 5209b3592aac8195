//! What a person allowed while the turn before was parked. Each covers one identical request.

use lanes_proto::v1::{Choice, ToolCall};
use lanes_proto::worker::Allowance;

use crate::acp::is_abridged;

/// Uses up an allowance that covers this request, and gives the choice that it stands for.
pub fn take<'a>(
    allowances: &mut Vec<Allowance>,
    tool: &ToolCall,
    choices: &'a [Choice],
) -> Option<&'a Choice> {
    let (place, choice) = allowances.iter().enumerate().find_map(|(place, allowance)| {
        allowance.tool.as_ref().filter(|shown| is_identical(shown, tool))?;
        Some((place, same_choice(allowance.choice.as_ref()?, choices)?))
    })?;
    allowances.remove(place);
    Some(choice)
}

/// Two requests that were cut may differ in what nobody saw.
fn is_identical(shown: &ToolCall, new: &ToolCall) -> bool {
    let has_same_details = shown.kind == new.kind
        && shown.input == new.input
        && shown.more_input == new.more_input
        && shown.paths == new.paths
        && shown.diffs == new.diffs;
    // Paths alone do not say what is done.
    let details_say_it = !shown.input.is_empty() || !shown.diffs.is_empty();
    let has_same_words = shown.title == new.title && shown.output == new.output;
    has_same_details && (details_say_it || has_same_words) && !is_abridged(shown)
}

/// Some agents number their options, so an id counts only with its kind, and for a choice that is
/// taken by name only with that too.
fn same_choice<'a>(chosen: &Choice, choices: &'a [Choice]) -> Option<&'a Choice> {
    let of_kind = || choices.iter().filter(|choice| choice.kind == chosen.kind);
    let has_name = |choice: &&Choice| choice.name == chosen.name;
    let has_id = |choice: &&Choice| choice.id == chosen.id;
    let by_id = of_kind().find(has_id).filter(|choice| !choice.by_name_only || has_name(choice));
    by_id.or_else(|| of_kind().find(has_name))
}

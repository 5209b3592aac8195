//! An approval, as ACP's request for permission.

use std::path::Path;

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind as Kind, SessionId};
use lanes_client::approval::{Answer, Request, Shortcut};
use lanes_client::text;
use lanes_client::tool::Part;
use lanes_proto::v1::{AnswerRequest, Approval};
use serde_json::{Value, json};

use crate::editor::verbatim;
use crate::retelling::tools;

pub const METHOD: &str = "session/request_permission";

/// It shows all that the approval says, with its hidden characters spelled out.
pub fn request(session: &SessionId, approval: &Approval) -> Value {
    let request = Request::new(approval);
    let call = approval.tool.clone().unwrap_or_default();
    let directory = Path::new(&approval.directory);
    let words = request.parts.iter().filter(|part| !matches!(part, Part::Patch(_)));
    let words = words.map(Part::text).collect::<Vec<_>>().join("\n");
    let mut content = Vec::from_iter((!words.is_empty()).then(|| verbatim(&words).into()));
    content.extend(tools::diffs(&call, directory, text::visible));
    let fields = tools::describe(&call, directory)
        .title(request.title)
        .status(acp::ToolCallStatus::Pending)
        .content(content);
    let options = request.answers.iter().enumerate().map(|(place, answer)| {
        let name = match answer.shortcut {
            Some(Shortcut::Allow | Shortcut::Deny) => answer.name.clone(),
            _ => answer.text(),
        };
        acp::PermissionOption::new(place.to_string(), name, kind(approval, answer))
    });
    let call = acp::ToolCallUpdate::new(tools::id(approval.turn, &call), fields);
    json!(acp::RequestPermissionRequest::new(session.clone(), call, options.collect()))
}

fn kind(approval: &Approval, answer: &Answer) -> Kind {
    let choice = approval.choices.iter().find(|choice| Some(&choice.id) == answer.option.as_ref());
    let own = choice.and_then(|choice| serde_json::from_value(choice.kind.as_str().into()).ok());
    own.unwrap_or(if answer.allows { Kind::AllowAlways } else { Kind::RejectOnce })
}

/// `None` unless the person took one of the options.
pub fn answer(approval: &Approval, result: Value) -> Option<AnswerRequest> {
    let response: acp::RequestPermissionResponse = serde_json::from_value(result).ok()?;
    let acp::RequestPermissionOutcome::Selected(selected) = response.outcome else { return None };
    let request = Request::new(approval);
    let answer = request.answers.get(selected.option_id.0.parse::<usize>().ok()?)?;
    Some(request.reply(answer))
}

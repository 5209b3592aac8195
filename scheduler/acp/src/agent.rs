//! Takes each of the editor's messages to the session that it is for.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::rc::Rc;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{self as acp, Error, ErrorCode, RequestId, SessionId};
use lanes_client::Connection;
use lanes_proto::v1::SubmitRequest;
use lanes_setup::home::Home;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::editor::Editor;
use crate::options::MODE;
use crate::session::{Call, Opening, Session};
use crate::wire::{self, Input, Message};
use crate::{error, listing, mcp, prompt};

pub struct Agent {
    home: Home,
    settings: SubmitRequest,
    editor: Rc<Editor>,
    sessions: HashMap<SessionId, mpsc::Sender<Call>>,
}

impl Agent {
    pub fn new(home: Home, settings: SubmitRequest, editor: Rc<Editor>) -> Self {
        Self { home, settings, editor, sessions: HashMap::new() }
    }

    /// Returns when the editor has closed its side. The sessions then end, and their tasks go on.
    pub async fn listen(mut self) -> io::Result<()> {
        let mut input = Input::new();
        while let Some(message) = input.next().await? {
            match message {
                Message::Request { id, method, params } => {
                    if let Err(error) = self.request(id.clone(), &method, params).await {
                        self.editor.refuse(id, error).await;
                    }
                }
                Message::Notification { method, params } => self.notice(&method, params).await,
                Message::Response { id, result } => {
                    if let Some(session) = self.editor.close(&id) {
                        let _ = self.pass(&session, Call::Answer(id, result)).await;
                    }
                }
                Message::Unreadable { id, error } => self.editor.refuse(id, error).await,
            }
        }
        Ok(())
    }

    /// After `Ok`, the request has been answered or is in the hands of whoever will answer it.
    async fn request(&mut self, id: RequestId, method: &str, params: Value) -> Result<(), Error> {
        match method {
            "initialize" => {
                let request: acp::InitializeRequest = wire::params(method, params)?;
                let forms = request.client_capabilities.elicitation.and_then(|kinds| kinds.form);
                self.editor.shows_forms.set(forms.is_some());
                self.editor.answer(id, Ok(introduction())).await;
                Ok(())
            }
            "session/list" => {
                let request = wire::params(method, params)?;
                let (editor, scheduler) = (self.editor.clone(), Connection::new(self.home.clone()));
                spawn_local(async move {
                    editor.answer(id, listing::list(scheduler, request).await).await;
                });
                Ok(())
            }
            "session/new" => {
                let acp::NewSessionRequest { cwd, mcp_servers, .. } = wire::params(method, params)?;
                let task = format!("{:012x}", fastrand::u64(..1 << 48));
                self.open(id, Opening::New, SessionId::new(task), &cwd, mcp_servers)
            }
            "session/load" => {
                let acp::LoadSessionRequest { session_id, cwd, mcp_servers, .. } =
                    wire::params(method, params)?;
                self.open(id, Opening::Load, session_id, &cwd, mcp_servers)
            }
            "session/resume" => {
                let acp::ResumeSessionRequest { session_id, cwd, mcp_servers, .. } =
                    wire::params(method, params)?;
                self.open(id, Opening::Resume, session_id, &cwd, mcp_servers)
            }
            "session/prompt" => {
                let request: acp::PromptRequest = wire::params(method, params)?;
                self.pass(&request.session_id, Call::Prompt(id, prompt::read(request.prompt)?))
                    .await
            }
            "_session/steering" => {
                let only_mid_turn = params["_meta"]["steering"]["idleBehavior"] == "promptRequired";
                let request: acp::PromptRequest = wire::params(method, params)?;
                let text = prompt::read_words(request.prompt)?;
                self.pass(&request.session_id, Call::Steer { id, text, only_mid_turn }).await
            }
            "session/set_mode" => {
                let request: acp::SetSessionModeRequest = wire::params(method, params)?;
                let (key, value) = (MODE.into(), request.mode_id.to_string());
                self.pass(&request.session_id, Call::Choose { id, key, value, lists: false }).await
            }
            "session/set_config_option" => {
                let request: acp::SetSessionConfigOptionRequest = wire::params(method, params)?;
                let acp::SessionConfigOptionValue::ValueId { value } = request.value else {
                    return Err(error::invalid("an option's value must be one of its choices"));
                };
                let (key, value) = (request.config_id.to_string(), value.to_string());
                self.pass(&request.session_id, Call::Choose { id, key, value, lists: true }).await
            }
            _ => Err(error::new(ErrorCode::MethodNotFound, format!("Lanes has no `{method}`"))),
        }
    }

    /// A notification gets no answer, even if it is wrong.
    async fn notice(&self, method: &str, params: Value) {
        if method == "session/cancel"
            && let Ok(acp::CancelNotification { session_id, .. }) = wire::params(method, params)
        {
            let _ = self.pass(&session_id, Call::Cancel).await;
        }
    }

    /// Takes the place of a session that is open under the same id.
    fn open(
        &mut self,
        request: RequestId,
        opening: Opening,
        id: SessionId,
        directory: &Path,
        servers: Vec<acp::McpServer>,
    ) -> Result<(), Error> {
        if !directory.is_absolute() || !directory.is_dir() {
            let directory = directory.display();
            return Err(error::invalid(format!("{directory} is not a directory's absolute path")));
        }
        let mut settings = self.settings.clone();
        settings.directory = directory.to_string_lossy().into_owned();
        settings.environment.get_or_insert_default().mcp_servers = mcp::servers(servers)?;
        // On a shared connection, one session's unread transcript would hold up the others.
        let scheduler = Connection::new(self.home.clone());
        let session = Session::new(id.clone(), settings, self.editor.clone(), scheduler);
        self.sessions.retain(|_, calls| !calls.is_closed());
        self.sessions.insert(id, session.start(request, opening));
        Ok(())
    }

    async fn pass(&self, session: &SessionId, call: Call) -> Result<(), Error> {
        let calls = self.sessions.get(session).ok_or_else(|| error::not_open(session))?;
        calls.send(call).await.map_err(|_| error::not_open(session))
    }
}

fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(acp::Implementation::new("lanes", env!("CARGO_PKG_VERSION")).title("Lanes"))
        .meta(Map::from_iter([("steering".into(), json!({ "supported": true }))]))
}

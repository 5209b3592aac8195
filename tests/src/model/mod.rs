//! A scripted model server, so that real harnesses run with no account and no network.
//!
//! It keeps no state about a conversation: the script and how far it has got are read from the
//! history in each request, so retries, reloads and concurrent sessions need no special care.

mod chat;
mod failure;
mod gemini;
mod limit;
mod messages;
mod request;
mod responses;
mod script;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::sync::oneshot;

use failure::Failure;
pub use request::{Api, Message, Request, Role, Tool};
use script::{Ending, Played};

use crate::real::Harness;

type Rule = Box<dyn Fn(&Request) -> Option<String> + Send>;

#[derive(Default)]
struct Shared {
    requests: Vec<Request>,
    watchers: Vec<mpsc::Sender<Request>>,
    rules: Vec<Rule>,
    harnesses: Vec<Harness>,
    forced: Option<String>,
}

/// Serves on loopback from a thread of its own until it is dropped.
pub struct Model {
    url: String,
    shared: Arc<Mutex<Shared>>,
    port: u16,
    server: Mutex<Option<Server>>,
}

struct Server {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Model {
    pub fn start() -> Result<Self> {
        Self::on_port(0)
    }

    pub fn on_port(port: u16) -> Result<Self> {
        let listener = listen(port)?;
        let address = listener.local_addr()?;
        let shared = Arc::<Mutex<Shared>>::default();
        let server = Mutex::new(Some(Server::start(listener, shared.clone())?));
        Ok(Self { url: format!("http://{address}"), shared, port: address.port(), server })
    }

    /// Closes its connections and refuses new ones, or takes them again.
    pub fn refuse_connections(&self, refuses: bool) -> Result<()> {
        let mut server = self.server.lock().unwrap();
        if refuses {
            *server = None;
        } else if server.is_none() {
            *server = Some(Server::start(listen(self.port)?, self.shared.clone())?);
        }
        Ok(())
    }

    /// Without the `/v1`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Says who will call, since two harnesses may have shell tools of one name.
    pub fn serve(&self, harnesses: &[Harness]) {
        self.shared.lock().unwrap().harnesses = harnesses.to_vec();
    }

    /// Adds a rule that may give a script for a prompt that has none. The first to give one wins.
    pub fn on_prose(&self, rule: impl Fn(&Request) -> Option<String> + Send + 'static) {
        self.shared.lock().unwrap().rules.push(Box::new(rule));
    }

    /// Plays this script whatever the prompt, so that a harness's own "go on" meets it too.
    pub fn force(&self, script: Option<&str>) {
        self.shared.lock().unwrap().forced = script.map(Into::into);
    }

    /// How many requests have come, less those that [`Request::is_aside`].
    pub fn request_count(&self) -> usize {
        self.shared.lock().unwrap().requests.iter().filter(|request| !request.is_aside()).count()
    }

    /// Every request so far, recorded on arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().unwrap().requests.clone()
    }

    /// The latest request of the turn whose prompt contains `text`.
    pub fn request_for(&self, text: &str) -> Option<Request> {
        let wanted = |request: &&Request| !request.is_aside() && request.prompt().contains(text);
        self.shared.lock().unwrap().requests.iter().rfind(wanted).cloned()
    }

    /// Every request so far, then each new one.
    pub fn watch(&self) -> mpsc::Receiver<Request> {
        let (sender, receiver) = mpsc::channel();
        let mut shared = self.shared.lock().unwrap();
        for request in &shared.requests {
            sender.send(request.clone()).expect("the receiver is still here");
        }
        shared.watchers.push(sender);
        receiver
    }
}

fn listen(port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

impl Server {
    fn start(listener: TcpListener, shared: Arc<Mutex<Shared>>) -> Result<Self> {
        let speaking = |api| post(move |shared, body| answer(api, shared, body));
        let router = Router::new()
            .route("/v1/chat/completions", speaking(Api::Chat))
            .route("/v1/messages", speaking(Api::Messages))
            .route("/v1/responses", speaking(Api::Responses))
            .route("/v1beta/models/{model_and_verb}", post(answer_gemini))
            .layer(DefaultBodyLimit::disable())
            .with_state(shared);

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel::<()>();
        let thread = thread::spawn(move || {
            runtime.block_on(async {
                let listener =
                    tokio::net::TcpListener::from_std(listener).expect("inside a runtime");
                tokio::spawn(axum::serve(listener, router).into_future());
                let _ = stopped.await;
            });
        });
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Shared {
    /// Records the request and gives its script.
    fn receive(&mut self, request: &Request) -> String {
        self.requests.push(request.clone());
        self.watchers.retain(|watcher| watcher.send(request.clone()).is_ok());
        if request.is_review() {
            return r#"say '{"outcome":"allow"}'"#.into();
        }
        if request.is_aside() {
            return "say Scripted".into();
        }
        let ruled = || self.rules.iter().find_map(|rule| rule(request));
        let given = self.forced.as_deref().or(request.script());
        given.map(Into::into).or_else(ruled).unwrap_or("say Noted.".into())
    }
}

async fn answer_gemini(
    shared: State<Arc<Mutex<Shared>>>,
    Path(model_and_verb): Path<String>,
    Json(body): Json<Value>,
) -> Response {
    answer(Api::Gemini, shared, Json(gemini::with_path(body, &model_and_verb))).await
}

async fn answer(
    api: Api,
    State(shared): State<Arc<Mutex<Shared>>>,
    Json(body): Json<Value>,
) -> Response {
    let request = Request::read(api, body);
    let script = shared.lock().unwrap().receive(&request);
    let harnesses = shared.lock().unwrap().harnesses.clone();
    let reply = match script::play(&script, &request, &harnesses).await {
        Ok(Played::Reply(reply)) => reply,
        Ok(Played::Fail(failure)) => return failure.response(api),
        Err(mistake) => return Failure::Mistake(format!("{mistake:#}")).response(api),
    };
    let (whole, events) = match api {
        Api::Chat => chat::write(&reply),
        Api::Messages => messages::write(&reply),
        Api::Responses => responses::write(&reply),
        Api::Gemini => gemini::write(&reply),
    };
    if request.body["stream"] != true {
        let mut body = whole.to_string();
        if reply.ending == Ending::Cut {
            body.truncate(body.floor_char_boundary(body.len() / 2));
        }
        return ([(header::CONTENT_TYPE, "application/json")], body).into_response();
    }
    let events = events.iter().map(|event| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    });
    let end = if api == Api::Chat && reply.ending != Ending::Cut { "data: [DONE]\n\n" } else { "" };
    ([(header::CONTENT_TYPE, "text/event-stream")], events.collect::<String>() + end)
        .into_response()
}

/// A new id for a reply or a tool call.
fn id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

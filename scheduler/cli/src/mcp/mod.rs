//! `mcp`: the verbs of delegation as MCP tools, on standard input and output.

mod tools;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use lanes_client::text;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{mpsc, oneshot};

use super::context::Context;
use super::exit::Exit;

/// Serve the tools of delegation to an agent; Lanes hands this to each parent and child
#[derive(Args)]
pub struct Mcp {
    /// Offer only `report`, for a task that may start no children
    #[arg(long)]
    report_only: bool,
}

type Call = (CallToolRequestParams, oneshot::Sender<Result<String>>);

/// Passes each call to the one loop that owns the connection, so that calls keep their order.
struct Server {
    report_only: bool,
    calls: mpsc::Sender<Call>,
}

impl Mcp {
    pub async fn run(self, cx: &mut Context) -> Result<Exit> {
        ensure!(
            cx.home.is_inside_lane(),
            "`lanes mcp` serves an agent in a lane; `lanes run --delegate` hands it to one"
        );
        let (calls, mut incoming) = mpsc::channel::<Call>(1);
        let server = Server { report_only: self.report_only, calls };
        let service = server.serve(rmcp::transport::stdio()).await.context("no MCP client")?;
        let answering = async {
            while let Some((call, reply)) = incoming.recv().await {
                let arguments = call.arguments.unwrap_or_default().into();
                let _ = reply.send(tools::call(&mut cx.scheduler, &call.name, arguments).await);
            }
        };
        tokio::select! {
            ended = service.waiting() => drop(ended?),
            () = answering => {}
        }
        Ok(Exit::Done)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lanes", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offered = tools::all().into_iter();
        let offered = offered.filter(|tool| !self.report_only || tool.name == "report");
        Ok(ListToolsResult::with_all_items(offered.collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (reply, answer) = oneshot::channel();
        let _ = self.calls.send((call, reply)).await;
        // A refusal is a result, not a protocol error, so that the model reads it.
        let result = match answer.await.map_err(anyhow::Error::from).flatten() {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => {
                let refusal = text::visible(&format!("{error:#}"));
                CallToolResult::error(vec![ContentBlock::text(refusal)])
            }
        };
        Ok(result.into())
    }
}

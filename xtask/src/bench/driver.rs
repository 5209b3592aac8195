//! Gives a scratch home work over one gRPC connection, far faster than commands would.

use anyhow::{Result, ensure};
use lanes_client::Client;
use lanes_proto::v1::{Environment, Prompt, SendRequest, State, SubmitRequest, WaitRequest};
use lanes_tests::home::Home;

use super::contender::NO_OP;

pub struct Driver {
    pub client: Client,
    /// New tasks start once these have completed.
    pub after: Vec<String>,
    pub directory: String,
    environment: Environment,
}

impl Driver {
    pub async fn new(home: &Home) -> Self {
        Self {
            client: home.client().await,
            after: Vec::new(),
            directory: home.project.display().to_string(),
            environment: home.environment(),
        }
    }

    /// Returns the task's id.
    pub async fn submit(&mut self, name: &str, script: &str) -> Result<String> {
        let request = SubmitRequest {
            name: name.into(),
            prompt: prompt(script),
            directory: self.directory.clone(),
            environment: Some(self.environment.clone()),
            after: self.after.clone(),
            ..SubmitRequest::default()
        };
        Ok(self.client.submit(request).await?.into_inner().task.unwrap_or_default().id)
    }

    pub async fn send(&mut self, task: &str, script: &str) -> Result<()> {
        let request = SendRequest {
            task: task.into(),
            prompt: prompt(script),
            environment: Some(self.environment.clone()),
            ..SendRequest::default()
        };
        self.client.send(request).await?;
        Ok(())
    }

    /// Waits for the tasks, all of which must complete.
    pub async fn complete(&mut self, tasks: Vec<String>) -> Result<()> {
        let response = self.client.wait(WaitRequest { tasks, ..WaitRequest::default() }).await?;
        for task in response.into_inner().tasks {
            ensure!(task.state() == State::Completed, "{} did not complete", task.name);
        }
        Ok(())
    }

    /// Takes a task through one more turn that does nothing.
    pub async fn turn(&mut self, task: &str) -> Result<()> {
        self.send(task, NO_OP).await?;
        self.complete(vec![task.into()]).await
    }
}

fn prompt(script: &str) -> Option<Prompt> {
    Some(Prompt { text: script.to_owned(), files: Vec::new() })
}

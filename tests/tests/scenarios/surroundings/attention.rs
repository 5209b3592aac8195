//! `attention`: the one stored fact that tells every client what needs a person.

use std::collections::BTreeMap;

use ::lanes_client::Client;
use lanes_proto::v1::*;
use lanes_tests::home::Home;

use crate::children::{delegate, spawn};

/// More than a listing or a snapshot holds.
const CROWD: usize = 55;

/// Adds tasks that have settled and need nobody.
async fn crowd(home: &Home, client: &mut Client) {
    home.start_hanging("obstacle", "");
    for number in 0..CROWD {
        let request = SubmitRequest {
            name: format!("crowd-{number}"),
            prompt: Some(Prompt { text: "say never".into(), files: Vec::new() }),
            directory: home.project.display().to_string(),
            after: vec!["obstacle".into()],
            ..SubmitRequest::default()
        };
        let task = client.submit(request).await.unwrap().into_inner().task.unwrap().id;
        client.cancel(TurnRequest { task, turn: 0 }).await.unwrap();
    }
    home.ok(&["interrupt", "obstacle"]);
}

fn fail(home: &Home, name: &str) {
    home.start(name, "error broke");
    home.until("the failure", || {
        let listed = home.json(&["ls"]);
        listed
            .as_array()
            .unwrap()
            .iter()
            .any(|task| task["name"] == name && task["settled"] == true)
    });
}

async fn get(client: &mut Client, task: &str) -> Task {
    let request = GetTaskRequest { task: task.into(), ..GetTaskRequest::default() };
    client.get_task(request).await.unwrap().into_inner()
}

async fn settled(client: &mut Client, task: &str) -> Task {
    let request = WaitRequest { tasks: vec![task.into()], ..WaitRequest::default() };
    client.wait(request).await.unwrap().into_inner().tasks.remove(0)
}

#[tokio::test]
async fn no_listing_hides_a_task_that_needs_a_person_even_after_a_crash() {
    let home = Home::new();
    let mut client = home.client().await;
    fail(&home, "failed");
    home.start("asks", "ask deploy");
    home.until_approval("asks");
    delegate(&home, &[], &spawn("kid", "note working; gate go; error broke"));
    home.until_noted("working");
    home.queue("kid", "say held");
    home.open_gate("go");
    settled(&mut client, "boss").await;
    crowd(&home, &mut client).await;

    let expected = BTreeMap::from([
        ("asks", Attention::Approval),
        ("failed", Attention::Failed),
        ("kid", Attention::Held),
    ]);
    for is_after_a_crash in [false, true] {
        if is_after_a_crash {
            home.kill(home.scheduler_pid());
            client = home.client().await;
        }
        let mut events = client.watch(WatchRequest::default()).await.unwrap().into_inner();
        let snapshot = events.message().await.unwrap().unwrap().tasks;
        let request = ListTasksRequest { page_size: 1, ..ListTasksRequest::default() };
        let page = client.list_tasks(request).await.unwrap().into_inner().tasks;
        for tasks in [snapshot, page] {
            let needy = tasks.iter().filter(|task| task.attention() != Attention::Unspecified);
            let needy = BTreeMap::from_iter(needy.map(|task| (&*task.name, task.attention())));
            assert_eq!(needy, expected, "after a crash: {is_after_a_crash}");
        }
    }
}

#[tokio::test]
async fn pages_hold_each_task_once_though_some_need_a_person() {
    let home = Home::new();
    for name in ["a", "b", "c"] {
        fail(&home, &format!("{name}-failed"));
        home.ok(&["run", "-n", name, "say fine"]);
    }
    let mut client = home.client().await;
    let mut request = ListTasksRequest { page_size: 2, ..ListTasksRequest::default() };
    let mut names = Vec::new();
    loop {
        let page = client.list_tasks(request.clone()).await.unwrap().into_inner();
        names.extend(page.tasks.into_iter().map(|task| task.name));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    assert_eq!(names, ["c-failed", "b-failed", "a-failed", "c", "b", "a"]);
}

#[tokio::test]
async fn a_failure_needs_a_person_until_it_is_marked_as_seen_and_watchers_are_told() {
    let home = Home::new();
    fail(&home, "t");
    let mut client = home.client().await;
    let seen = |turn| TurnRequest { task: "t".into(), turn };
    assert_eq!(get(&mut client, "t").await.attention(), Attention::Failed);
    let mut events = client.watch(WatchRequest::default()).await.unwrap().into_inner();
    events.message().await.unwrap();

    let marked = client.mark_seen(seen(1)).await.unwrap().into_inner();
    assert_eq!(marked.attention(), Attention::Unspecified);
    let is_cleared = |task: &Task| task.attention() == Attention::Unspecified;
    while !events.message().await.unwrap().unwrap().tasks.iter().any(is_cleared) {}
    home.kill(home.scheduler_pid());
    let mut client = home.client().await;
    assert_eq!(get(&mut client, "t").await.attention(), Attention::Unspecified);

    // Having seen the first failure says nothing of a second.
    home.queue("t", "error again");
    assert_eq!(settled(&mut client, "t").await.attention(), Attention::Failed);
    let late = client.mark_seen(seen(1)).await.unwrap().into_inner();
    assert_eq!(late.attention(), Attention::Failed);
}

#[tokio::test]
async fn answering_a_failure_ends_the_need_and_seeing_held_turns_does_not() {
    let home = Home::new();
    let mut client = home.client().await;
    let answers =
        [["send", "sent", "say on"], ["close", "closed", "--json"], ["handoff", "handed", "-d"]];
    for answer in answers {
        let task = answer[1];
        fail(&home, task);
        assert_eq!(get(&mut client, task).await.attention(), Attention::Failed);
        home.ok(&answer);
        assert_eq!(get(&mut client, task).await.attention(), Attention::Unspecified, "{task}");
    }

    home.start_hanging("held", "");
    home.queue("held", "say next");
    home.ok(&["interrupt", "held"]);
    let marked = client.mark_seen(TurnRequest { task: "held".into(), turn: 0 }).await.unwrap();
    assert_eq!(marked.into_inner().attention(), Attention::Held);
    home.ok(&["cancel", "held"]);
    assert_eq!(get(&mut client, "held").await.attention(), Attention::Unspecified);
}

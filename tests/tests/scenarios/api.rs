//! What a program sees on the socket.

use std::os::unix::fs::MetadataExt;

use lanes_proto::v1::*;
use lanes_tests::home::Home;
use tonic::Code;

#[tokio::test]
async fn watch_gives_a_snapshot_and_then_states_without_agent_text() {
    let home = Home::new();
    home.ok(&["run", "-n", "old", "say x"]);
    let mut events = home.client().await.watch(WatchRequest::default()).await.unwrap().into_inner();
    let snapshot = events.message().await.unwrap().unwrap();
    assert!(snapshot.snapshot && snapshot.tasks[0].name == "old");
    home.start(
        "new",
        r"repeat times=200 every=1ms say '\x73ecret'; ask t title='\x73ecret'; error '\x73ecret'",
    );
    let mut seen = Vec::new();
    while !seen.last().is_some_and(|task: &Task| task.state().is_final()) {
        let event = events.message().await.unwrap().unwrap();
        assert!(!event.snapshot && !format!("{event:?}").contains("secret"), "{event:?}");
        seen.extend(event.tasks.into_iter().filter(|task| task.name == "new"));
        if seen.last().is_some_and(|task| task.state() == State::WaitingForApproval) {
            home.ok(&["deny", "new"]);
        }
    }
    assert!(seen.len() < 12, "{seen:#?}");
}

#[tokio::test]
async fn a_transcript_resumes_from_its_cursor() {
    let home = Home::new();
    home.start("a", "say first; note said; gate go; say second");
    home.until("the first text", || home.ok(&["log", "a"]).matches("first").count() == 2);
    let client = home.client().await;
    let read = async |mut cursor, follow| {
        let request = ReadTranscriptRequest { task: "a".into(), turn: 1, cursor, follow };
        let mut pages = client.clone().read_transcript(request).await.unwrap().into_inner();
        let mut items = vec![];
        while let Some(page) = pages.message().await.unwrap() {
            items.extend(page.entries.into_iter().filter_map(|entry| entry.item));
            cursor = page.cursor;
        }
        (items, cursor)
    };
    let (items, cursor) = read(0, false).await;
    assert!(
        matches!(&items[..], [entry::Item::Prompt(_), entry::Item::Text(text)] if text == "first"),
        "{items:?}"
    );
    home.open_gate("go");
    assert_eq!(read(cursor, true).await.0, [entry::Item::Text("second".into())]);
}

#[tokio::test]
async fn pages_cover_every_task_once_with_the_unsettled_first() {
    let home = Home::new();
    home.start_hanging("busy", "");
    ["a", "b", "c", "d"].iter().for_each(|name| _ = home.ok(&["run", "-n", name, "say x"]));
    let mut client = home.client().await;
    let mut request = ListTasksRequest { page_size: 2, ..Default::default() };
    let mut names = vec![];
    loop {
        let page = client.list_tasks(request.clone()).await.unwrap().into_inner();
        names.extend(page.tasks.into_iter().map(|task| task.name));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    assert_eq!(names, ["busy", "d", "c", "b", "a"]);
}

#[tokio::test]
async fn each_refusal_has_its_status_code() {
    let home = Home::new();
    home.start_hanging("taken", "");
    let mut client = home.client().await;
    let request = |name: &str, text: String, directory: &str| SubmitRequest {
        name: name.into(),
        prompt: Some(Prompt { text, files: vec![] }),
        directory: directory.into(),
        ..Default::default()
    };
    for (request, code) in [
        (request("", " ".into(), "/"), Code::InvalidArgument),
        (request("", "x".into(), "relative"), Code::InvalidArgument),
        (request("taken", "x".into(), "/"), Code::AlreadyExists),
        (request("", "x".repeat((16 << 20) + 1), "/"), Code::ResourceExhausted),
    ] {
        assert_eq!(client.submit(request).await.unwrap_err().code(), code);
    }
    for (task, code) in [("nobody", Code::NotFound), ("taken", Code::FailedPrecondition)] {
        assert_eq!(
            client
                .close(TaskRequest { task: task.into(), ..TaskRequest::default() })
                .await
                .unwrap_err()
                .code(),
            code
        );
    }
    assert_eq!(std::fs::metadata(&home.paths.state).unwrap().mode() & 0o777, 0o700);
}

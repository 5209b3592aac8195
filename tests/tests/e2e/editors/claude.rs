//! A real harness behind `lanes acp`.

use lanes_tests::editor::Editor;
use lanes_tests::real::{Harness, Rig};
use serde_json::json;

#[test]
fn claude_asks_edits_and_offers_its_modes_through_an_editor() {
    let rig = Rig::new(Harness::Claude);
    let mut editor = Editor::open(&rig, &["-a", "claude", "--approve", "ask"]);
    editor.declare(json!({"elicitation": {"form": {}}}));
    let options = ["Redis", "Disk"].map(|label| json!({"label": label, "description": "A store"}));
    let question =
        json!({"question": "Which?", "header": "Store", "multiSelect": false, "options": options});
    let (asking, path) = (json!({"questions": [question]}), rig.file("store.txt"));
    let writing = json!({"file_path": path, "content": "tape\n"});
    let prompt = editor
        .prompt(&format!("script: tool AskUserQuestion '{asking}'; echo; tool Write '{writing}'"));

    let form = editor.until_sent("elicitation/create", 0);
    editor.reply(&form, json!({"action": "accept", "content": {"question_0.other": "On tape"}}));
    let request = editor.until_sent("session/request_permission", 0);
    let content = request["params"]["toolCall"]["content"].as_array().unwrap();
    assert!(
        content.contains(&json!({"type": "diff", "path": path, "newText": "tape\n"})),
        "{request:#}"
    );
    editor.select(&request, "allow_once");

    assert_eq!(editor.outcome(prompt), "end_turn");
    assert!(
        path.exists() && editor.conversation().contains("On tape"),
        "{}",
        editor.conversation()
    );
    assert!(!editor.updates("current_mode_update").is_empty());
}

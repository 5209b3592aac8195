//! What passes through: attachments, tool calls, plans, usage, options, MCP servers and steers.

use super::*;

#[test]
fn tool_calls_plans_and_usage_reach_the_editor() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let script = r#"think Hm; plan completed=Look Mend; usage 10 100
        tool t kind=edit title=Mend path=a.txt old='a\nb\n' new='a\nc\n'; tool-end t output=Saved
        tool u input='{"command":"make","cwd":"/x"}'"#;
    assert_eq!([editor.turn(script), editor.turn("tool t; tool-end t")], ["end_turn"; 2]);

    let path = home.project.join("a.txt");
    let diff = json!({"type": "diff", "path": path, "oldText": "a\nb\n", "newText": "a\nc\n"});
    let [edit, make, again] = editor.updates("tool_call")[..] else { panic!("{:?}", editor.seen) };
    assert_eq!(
        json!([edit["title"], edit["kind"], edit["status"], edit["locations"], edit["content"]]),
        json!(["Mend", "edit", "in_progress", [{"path": path}], [diff]])
    );
    assert_eq!(make["rawInput"], json!({"command": "make", "cwd": "/x"}));
    assert_ne!(again["toolCallId"], edit["toolCallId"]);
    let [saved, left, _] = editor.updates("tool_call_update")[..] else {
        panic!("{:?}", editor.seen)
    };
    assert_eq!(
        json!([saved["status"], saved["content"][0], saved["content"][1]["content"]["text"]]),
        json!(["completed", diff, "Saved"])
    );
    assert_eq!([&left["title"], &left["status"]], ["u (unfinished)", "failed"]);
    assert_eq!(editor.updates("agent_thought_chunk")[0]["content"]["text"], "Hm");
    let steps = &editor.updates("plan")[0]["entries"];
    assert_eq!([&steps[0]["status"], &steps[1]["content"]], ["completed", "Mend"]);
    let usage = editor.updates("usage_update")[0];
    assert_eq!([&usage["used"], &usage["size"]], [10, 100]);
}

#[test]
fn the_cost_is_the_whole_sessions() {
    let home =
        Home::with(Setup { harness_config: "reports = ['cost']".into(), ..Setup::default() });
    home.ok(&["run", "-n", "a", "call; say One"]);
    let mut editor = Editor::start(&home, &[]);
    editor.reopen(&home, "session/resume", "a");
    assert_eq!(editor.turn("call; say Two"), "end_turn");
    let usage = editor.updates("usage_update").pop().unwrap();
    assert_eq!(usage["cost"], json!({"amount": 0.5, "currency": "USD"}));
}

#[test]
fn attachments_links_and_mcp_servers_reach_the_agent() {
    const GIF: &str = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=";
    let home = Home::new();
    home.agent_flags(&["--accepts", "image,embeddedContext"]);
    let mut editor = Editor::start(&home, &[]);
    let variable = json!({"name": "KEY", "value": "mine"});
    editor.new_session(
        json!([{"name": "ide", "command": "/bin/ide", "args": ["-m"], "env": [variable]}]),
    );
    let blocks = json!([
        {"type": "text", "text": "print blocks; print mcp # See "},
        {"type": "resource_link", "name": "a.rs", "uri": "file:///src/a.rs"},
        {"type": "text", "text": " and "},
        {"type": "resource", "resource": {"uri": "file:///my%20b.rs#L1:2", "text": "unsaved words"}},
        {"type": "image", "mimeType": "image/gif", "data": GIF},
    ]);
    let response = editor.call("session/prompt", json!({"prompt": blocks}));
    assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
    let linked = "See [a.rs](file:///src/a.rs) and [my b.rs](file:///my%20b.rs#L1:2)";
    let files = ["unsaved words", r#""file:///my%20b.rs""#, GIF];
    assert_has(&editor.conversation(), &[&files[..], &[linked, "/bin/ide", "mine"]].concat());

    home.ok(&["close", &editor.task()]);
    editor.seen.clear();
    assert_eq!(editor.turn("print mcp"), "end_turn");
    assert_has(&editor.conversation(), &["/bin/ide"]);
}

#[test]
fn models_modes_and_commands_are_offered_and_a_choice_goes_with_the_next_prompt() {
    let home = Home::new();
    home.agent_flags(&[
        "--option",
        "model=small,large",
        "--modes",
        "build,plan",
        "--commands",
        "review",
    ]);
    let current = |options: &Value, id: &str| {
        let mut options = options["configOptions"].as_array().unwrap().iter();
        options.find(|option| option["id"] == id).unwrap()["currentValue"].clone()
    };
    let mut editor = Editor::open(&home, &["--model", "large"]);
    assert_eq!(editor.turn("print model"), "end_turn");
    assert_eq!(current(editor.updates("config_option_update")[0], "model"), "large");
    let commands = editor.updates("available_commands_update");
    assert_eq!(commands[0]["availableCommands"][0]["name"], "review");

    let wrong =
        editor.call("session/set_config_option", json!({"configId": "model", "value": "x"}));
    assert_eq!(wrong["error"]["message"], "there is no model `x`; choose from small, large");
    let set =
        editor.call("session/set_config_option", json!({"configId": "model", "value": "small"}));
    assert_eq!(current(&set["result"], "model"), "small");
    assert_eq!(editor.call("session/set_mode", json!({"modeId": "plan"}))["result"], json!({}));
    assert_eq!(editor.turn("print model; print mode; switch model large"), "end_turn");
    assert_has(&editor.conversation(), &["largesmallplan"]);
    assert_eq!(current(editor.updates("config_option_update").pop().unwrap(), "model"), "large");

    let opened = editor.new_session(json!([]));
    assert_eq!(opened["result"]["modes"]["currentModeId"], "build");
    assert_eq!(current(&opened["result"], "model"), "large");
}

#[test]
fn a_steer_goes_into_the_turn_and_only_anothers_is_shown() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let steer = json!({
        "prompt": [{"type": "text", "text": "Left"}],
        "_meta": {"steering": {"idleBehavior": "promptRequired"}},
    });
    let prompt = editor.prompt("say Ready; heed; heed");
    editor.until_said("Ready");
    assert_eq!(editor.call("_session/steering", steer.clone())["result"]["outcome"], "injected");
    home.ok(&["steer", &editor.task(), "Right"]);
    assert_eq!(editor.outcome(prompt), "end_turn");
    let shown = editor.conversation();
    assert!(shown.contains("<Right>") && !shown.contains("<Left>"), "{shown}");
    assert_eq!(editor.call("_session/steering", steer)["result"]["outcome"], "promptRequired");
    assert_eq!(home.ledger().steers(), ["Left", "Right"]);
}

//! What is wrong gets an error that says so, and changes nothing.

use super::*;

#[test]
fn a_wrong_message_gets_its_error_and_the_next_is_served() {
    let home = Home::new();
    let mut editor = Editor::open(&home, &[]);
    let too_long = vec![b'x'; 65 << 20];
    let lines: [(&[u8], i32); 5] = [
        (b"{", -32700),
        (b"\"\xff\"", -32700),
        (b"[]", -32600),
        (b"{}", -32600),
        (&too_long, -32600),
    ];
    for (number, (line, code)) in lines.into_iter().enumerate() {
        editor.write(line);
        let error = editor.until_nth(number, |it| it["id"].is_null() && it["error"].is_object());
        assert_eq!(error["error"]["code"], code);
    }
    let (cwd, text) = (&home.project, json!([{"type": "text", "text": "say Hi"}]));
    let image = json!([{"type": "image", "mimeType": "image/png", "data": "?"}]);
    let sse = json!([{"type": "sse", "name": "s", "url": "http://localhost", "headers": []}]);
    let unknown = "0123456789ab";
    for (method, params, code, words) in [
        ("session/dance", json!({}), -32601, "session/dance"),
        ("session/prompt", json!({}), -32602, "missing field `prompt`"),
        ("session/prompt", json!({"prompt": []}), -32602, "the prompt is empty"),
        ("session/prompt", json!({"prompt": image}), -32602, "not base64"),
        ("session/prompt", json!({"sessionId": "x", "prompt": text}), -32002, "no session x"),
        ("session/new", json!({"cwd": "here", "mcpServers": []}), -32602, "absolute path"),
        ("session/new", json!({"cwd": cwd, "mcpServers": sse}), -32602, "stdio and on HTTP"),
        (
            "session/load",
            json!({"sessionId": unknown, "cwd": cwd, "mcpServers": []}),
            -32002,
            unknown,
        ),
        ("session/list", json!({"cursor": "?"}), -32602, "token"),
    ] {
        let error = editor.call(method, params)["error"].take();
        assert_eq!(error["code"], code, "{method}: {error}");
        assert_has(error["message"].as_str().unwrap(), &[words]);
    }
    assert_eq!(home.json(&["ls"]), json!([]));
    assert_eq!(editor.turn("say Fine"), "end_turn");

    home.ok(&["rm", &editor.task()]);
    editor.until_said("was removed");
    assert_has(&editor.turn("say Gone"), &["error: "]);
}

#[test]
fn wrong_settings_are_refused_with_the_way_out() {
    let home = Home::new();
    home.run(&["acp", "-n", "one"]).exits(1).says("for one task");
    let refusal = |flags| Editor::start(&home, flags).new_session(json!([]))["error"].to_string();
    assert_has(&refusal(&["-a", "nobody"]), &["no harness `nobody`", "lanes harness ls"]);
    std::fs::write(&home.paths.config, "").unwrap();
    assert_has(&refusal(&[]), &["lanes acp -a NAME"]);
}

//! Whatever an agent writes, its turn settles.

use lanes_tests::home::Home;

#[track_caller]
fn text_of(script: &str) -> String {
    Home::new().json(&["run", script])["text"].as_str().unwrap().to_owned()
}

fn chunk(text: &str) -> String {
    let update = format!(
        r#"{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"{text}"}}}}"#
    );
    format!(
        r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"{{session}}","update":{update}}}}}"#
    )
}

#[test]
fn banners_blank_lines_and_half_frames_are_skipped_and_logged() {
    let home = Home::new();
    home.agent_flags(&["--on-start", r"stdout 'Welcome\n\n'"]);
    assert_eq!(
        home.ok(&["run", "-q", r#"stdout '{"jsonrpc":"2.0","met\n\r\n{"jsonrpc":"2'; say whole"#]),
        "whole"
    );
    let log = std::fs::read_to_string(home.paths.lanes().join("1/log")).unwrap();
    assert!(log.contains("skipped"), "{log}");
}

#[test]
fn a_line_of_30_mb_works_and_one_past_the_limit_is_named() {
    let home = Home::new();
    home.start("a", "flood 1 size=30M; tool t; tool-end t; say end");
    assert_eq!(home.outcomes("a"), ["completed"]);
    assert_eq!(home.ok(&["result", "a"]), "end");
    home.run(&["run", "flood 70 size=1M to=line; hang"]).exits(1).says("64 MiB");
}

#[test]
fn lone_surrogates_and_invalid_bytes_are_replaced() {
    let script = format!(
        r#"stdout '{}\n'; respond '{{"stopReason":"end_turn","x":"\\udc00\xff"}}'"#,
        chunk(r"a\\ud800b\xffc")
    );
    assert_eq!(text_of(&script), "a\u{fffd}b\u{fffd}c");
}

#[test]
fn invented_kinds_null_fields_and_batches_are_taken_in_stride() {
    let script = format!(
        r#"update '{{"sessionUpdate":"invented"}}'; update '{{"sessionUpdate":"tool_call","toolCallId":null,"content":null}}'
           update '{{"sessionUpdate":"agent_message_chunk","content":null}}'; update null
           stdout '{{"jsonrpc":"2.0","id":999,"result":{{}}}}\n[1,null,{}]\n'"#,
        chunk("batched")
    );
    assert_eq!(text_of(&script), "batched");
}

#[test]
fn every_request_gets_an_answer() {
    let text = text_of(
        "request fs/read_text_file; request terminal/create; request _invented/method; request elicitation/create",
    );
    assert_eq!(text.matches(": ").count(), 4, "{text}");
}

#[test]
fn a_flood_on_every_pipe_completes_within_the_disk_limit() {
    let home = Home::new();
    let unread_requests =
        r#"repeat times=20k stdout '{"jsonrpc":"2.0","id":"x","method":"nothing"}\n'"#;
    home.start("a", &format!("say head; flood 50 size=1M; flood 20k size=1k to=stderr; flood 20k to=stdout; {unread_requests}; say tail"));
    assert_eq!(home.outcomes("a"), ["completed"]);
    let result = home.json(&["result", "a"]);
    let text = result["text"].as_str().unwrap();
    assert!(result["truncated"] == true && text.starts_with("head") && text.ends_with("tail"));
    assert!(text.len() <= 32 << 20);
    assert!(std::fs::metadata(home.paths.lanes().join("1/log")).unwrap().len() < 1 << 20);
}

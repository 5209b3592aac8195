//! The line reader and the frame parser.

use lane_worker::acp::{Line, Lines, frames};
use serde_json::{Value, json};

#[test]
fn lines_are_the_same_however_the_bytes_are_split() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let limit = random.usize(1..12);
        let mut bytes: Vec<_> = (0..80).map(|_| b"abcd\xff\n"[random.usize(..6)]).collect();
        let expected: Vec<_> = (bytes.split(|&byte| byte == b'\n'))
            .map(|line| (line.len() <= limit).then(|| line.to_vec()))
            .collect();
        bytes.push(b'\n');
        let mut lines = Lines::new(limit);
        let mut found = Vec::new();
        let mut rest = &bytes[..];
        while let Some(piece) = rest.split_off(..random.usize(1..20).min(rest.len()).max(1)) {
            lines.feed(piece, |line| match line {
                Line::Whole(line) => found.push(Some(line.to_vec())),
                Line::TooLong => found.push(None),
            });
        }
        assert_eq!(found, expected, "seed {seed}");
    }
}

fn parsed(line: impl AsRef<[u8]>) -> Value {
    let mut found = Vec::new();
    frames(line.as_ref(), |frame| found.push(frame));
    found.into()
}

#[test]
fn frames_are_found_in_badly_written_lines() {
    let cases: [(&[u8], Value); 8] = [
        (b"Welcome!", json!([])),
        (b" {\"a\":1}\r", json!([{"a": 1}])),
        (br#"[{"a":1},7,{"a":2}]{"a":3}"#, json!([{"a": 1}, {"a": 2}, {"a": 3}])),
        (br#"{"jsonrpc":"2.0","par{"jsonrpc":"2.0"}"#, json!([{"jsonrpc": "2.0"}])),
        (br#"12 {"jsonrpc":"2.0"}"#, json!([{"jsonrpc": "2.0"}])),
        (b"{\"a\":\"\xff\"}", json!([{"a": "\u{fffd}"}])),
        (br#"{"a":"\ud83d\ud83d\ude00\ude00"}"#, json!([{"a": "\u{fffd}😀\u{fffd}"}])),
        (br#"{"a":"\\ud83d"}"#, json!([{"a": "\\ud83d"}])),
    ];
    for (line, expected) in cases {
        assert_eq!(parsed(line), expected, "{}", line.escape_ascii());
    }
}

#[test]
fn a_vast_or_deep_value_is_cut_and_the_rest_of_its_message_kept() {
    for junk in [format!("[{}0]", "0,".repeat(500_000)), "[".repeat(5000) + &"]".repeat(5000)] {
        let found = parsed(format!(r#"{{"result":{{"_meta":{junk},"stopReason":"x"}},"id":3}}"#));
        assert_eq!((&found[0]["id"], &found[0]["result"]["stopReason"]), (&json!(3), &json!("x")));
        assert!(found.to_string().len() < junk.len() / 4);
    }
}

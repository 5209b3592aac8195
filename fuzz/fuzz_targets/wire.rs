//! The line reader against `split`, and the frame parser against serde_json.

#![no_main]

// The two files stand alone, which spares instrumenting the worker's gRPC stack.
#[allow(dead_code)]
#[path = "../../lane-worker/src/acp/frame.rs"]
mod frame;
#[allow(dead_code)]
#[path = "../../lane-worker/src/acp/lines.rs"]
mod lines;

use lines::{Line, Lines};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [limit, step, bytes @ ..] = data else { return };
    let limit = usize::from(*limit) * 8;
    let step = usize::from(*step) + 1;
    let mut expected = bytes.split(|&byte| byte == b'\n');
    let mut lines = Lines::new(limit);
    for piece in bytes.chunks(step).chain([&b"\n"[..]]) {
        lines.feed(piece, |line| match (line, expected.next().expect("a line too many")) {
            (Line::TooLong, whole) => assert!(whole.len() > limit),
            (Line::Whole(line), whole) => {
                assert!(line == whole && line.len() <= limit);
                check_frames(line);
            }
        });
    }
    assert_eq!(expected.next(), None);
});

fn check_frames(line: &[u8]) {
    let mut found = Vec::new();
    let clean = frame::frames(line, |frame| found.push(frame));
    assert!(found.iter().all(Value::is_object));
    // Values deeper than 64 are cut on purpose.
    let shallow = line.iter().filter(|byte| b"[{".contains(byte)).count() < 64;
    if let (true, Ok(object @ Value::Object(_))) = (shallow, serde_json::from_slice(line)) {
        assert!(clean);
        assert_eq!(found, [object]);
    }
}

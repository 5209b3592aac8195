//! The journal and transcripts on disk.

use std::fs;

use lane_shared::folder::TaskFolder;
use lane_shared::{journal, transcript};
use lanes_proto::v1::{ToolCall, ToolStatus, entry::Item};
use lanes_proto::worker::record::Fact;
use tempfile::TempDir;

#[test]
fn a_journal_cut_or_damaged_anywhere_gives_the_whole_records_before_that() {
    let scratch = TempDir::new().unwrap();
    let path = scratch.path().join("journal");
    let mut writer = journal::Writer::open(&path).unwrap();
    let mut ends = vec![0];
    for fact in [Fact::Hello(1), Fact::Delivering(7), Fact::Note("a note".into())] {
        writer.append(fact).unwrap();
        ends.push(writer.bytes());
    }
    assert_eq!(journal::read(&path, ends[1]).unwrap().records[0].fact, Some(Fact::Delivering(7)));
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let count = ends.iter().rposition(|&end| end <= at as u64).unwrap();
        let mut damaged = whole.clone();
        damaged[at] ^= 0x40;
        let zeroed = [&whole[..ends[count] as usize], &[0; 64]].concat();
        let cases = [(&whole[..at], ends[count] < at as u64), (&damaged, true), (&zeroed, true)];
        for (bytes, torn) in cases {
            fs::write(&path, bytes).unwrap();
            let batch = journal::read(&path, 0).unwrap();
            assert_eq!((batch.records.len(), batch.cursor, batch.torn), (count, ends[count], torn));
        }
    }
}

fn written(items: impl IntoIterator<Item = (bool, Item)>) -> (TempDir, TaskFolder) {
    let scratch = TempDir::new().unwrap();
    let task = TaskFolder(scratch.path().into());
    write(&task, items);
    (scratch, task)
}

fn write(task: &TaskFolder, items: impl IntoIterator<Item = (bool, Item)>) {
    let mut writer = transcript::Writer::new(task.clone());
    for (after_turn, item) in items {
        writer.push(1, after_turn, item);
        writer.flush().unwrap();
    }
}

fn text(text: &str) -> (bool, Item) {
    (false, Item::Text(text.into()))
}

#[test]
fn a_result_folds_the_turn_and_leaves_out_what_came_after() {
    let tool = |id: &str, status: ToolStatus, more: &str| {
        let id = id.to_owned();
        let more_output = more.into();
        let paths = vec![format!("/{id}")];
        let kind = "edit".into();
        let status = status.into();
        (false, Item::Tool(ToolCall { id, kind, status, more_output, paths, ..<_>::default() }))
    };
    let (_scratch, task) = written([
        text("Looking."),
        tool("a", ToolStatus::Running, "one "),
        tool("b", ToolStatus::Running, ""),
        text("All "),
        tool("a", ToolStatus::Completed, "two"),
        text("done."),
        (true, Item::Text("Later.".into())),
    ]);
    let result = transcript::result(&task, 1).unwrap();
    assert_eq!((&*result.text, &*result.final_message), ("Looking.\nAll done.", "All done."));
    assert_eq!(result.tool_calls[0].output, "one two");
    assert_eq!(result.tool_calls[1].status(), ToolStatus::Unfinished);
    assert_eq!(result.files_changed, ["/a"]);
    assert_eq!(transcript::read(&task, 2, 0).unwrap(), transcript::Page::default());
}

#[test]
fn a_torn_transcript_keeps_its_whole_entries_and_can_go_on() {
    let (_scratch, task) = written([text("whole "), text("torn")]);
    let segment = task.turn(1).join("0");
    let bytes = fs::read(&segment).unwrap();
    fs::write(&segment, &bytes[..bytes.len() - 1]).unwrap();
    let page = transcript::read(&task, 1, 0).unwrap();
    assert_eq!(page.entries.len(), 1);
    write(&task, [text("next")]);
    let next = transcript::read(&task, 1, page.cursor).unwrap();
    assert_eq!(next.entries[0].item, Some(text("next").1));
}

#[test]
fn a_flood_keeps_its_head_and_tail_within_32_mib() {
    let flood = (0..50).map(|_| text(&"é".repeat(1 << 19)));
    let (_scratch, task) = written([text("head")].into_iter().chain(flood).chain([text("tail")]));
    let files = fs::read_dir(task.turn(1)).unwrap();
    let on_disk: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!((27 << 20..=32 << 20).contains(&on_disk), "{on_disk}");
    let result = transcript::result(&task, 1).unwrap();
    assert!(result.truncated && result.text.starts_with("head") && result.text.ends_with("tail"));
}

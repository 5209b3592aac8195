//! Unified hunks, as the old and the new text that an editor compares.

use std::path::Path;

use agent_client_protocol_schema::v1::{Diff, ToolCallContent};

/// One diff for each hunk, since the lines between them are not kept. Then any words on what was cut.
pub fn contents(path: &Path, patch: &str) -> Vec<ToolCallContent> {
    let mut diffs: Vec<Diff> = Vec::new();
    let mut words = String::new();
    let mut lines = patch.split_inclusive('\n').peekable();
    while let Some(mut line) = lines.next() {
        if lines.next_if(|next| next.starts_with("\\ No newline")).is_some() {
            line = line.strip_suffix('\n').unwrap_or(line);
        }
        match (line.split_at_checked(1), diffs.last_mut()) {
            (Some(("@", _)), _) => {
                let is_new_file = line.starts_with("@@ -0,0 ");
                diffs.push(Diff::new(path, "").old_text((!is_new_file).then(String::new)));
            }
            (Some((sign @ (" " | "-" | "+"), text)), Some(diff)) => {
                if sign != "+" {
                    diff.old_text.get_or_insert_default().push_str(text);
                }
                if sign != "-" {
                    diff.new_text.push_str(text);
                }
            }
            _ => words.push_str(line),
        }
    }
    let words = Some(words.trim()).filter(|words| !words.is_empty());
    let words = words.map(|words| format!("{}: {words}", path.display()).into());
    diffs.into_iter().map(ToolCallContent::Diff).chain(words).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_hunk_is_a_diff_and_a_cut_is_told() {
        let patch = "@@ -1,2 +1,2 @@\n a\n-b\n+@c\n@@ -9 +9 @@\n-y\n\\ No newline at end of file\n+z\n[cut]\n";
        let expected = json!([
            {"type": "diff", "path": "/f", "oldText": "a\nb\n", "newText": "a\n@c\n"},
            {"type": "diff", "path": "/f", "oldText": "y", "newText": "z\n"},
            {"type": "content", "content": {"type": "text", "text": "/f: [cut]"}},
        ]);
        assert_eq!(json!(super::contents("/f".as_ref(), patch)), expected);
    }
}

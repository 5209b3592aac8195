//! What the session holds of the latest request, which a continuation quotes only if it is lost.

use lanes_proto::v1::Prompt;

/// How much of a request is compared, and of each piece of a message is kept to compare it with.
const COMPARED_BYTES: usize = 8 << 10;
const PIECE_BYTES: usize = 2 * COMPARED_BYTES;
const KEPT_BYTES: usize = 1 << 20;
const QUOTE: &str = "This conversation has lost the request, so here it is:";

#[derive(Default)]
pub struct LatestRequest {
    /// The person's last message, and the user messages that Lanes or the harness added after it.
    pieces: Vec<String>,
    bytes: usize,
    is_answered: bool,
    /// The agent loaded the session and showed none of it. Most keep a failed turn's prompt.
    pub is_unseen: bool,
}

impl LatestRequest {
    /// Takes a piece of a user message, as it is replayed or sent.
    pub fn asked(&mut self, piece: &str) {
        // Lanes' words, and a harness's own, stand in brackets or tags.
        if self.is_answered && !piece.trim_start().starts_with(['[', '<']) {
            *self = Self::default();
        }
        self.is_answered = false;
        if self.bytes < KEPT_BYTES && !piece.is_empty() {
            let kept = &piece[..piece.floor_char_boundary(PIECE_BYTES)];
            self.bytes += kept.len();
            self.pieces.push(kept.replace('\r', ""));
        }
    }

    pub fn answered(&mut self) {
        self.is_answered = true;
    }

    /// What a continuation says: Lanes' `words`, and then the request if the session has lost it.
    pub fn continuation(&self, words: Prompt, request: Prompt) -> Prompt {
        if self.is_unseen || self.holds(&request) {
            return words;
        }
        let text = format!("{}\n\n{QUOTE}\n\n{}", words.text, request.text);
        Prompt { text, files: request.files }
    }

    /// Only as whole lines: `ok` is not in `Look`.
    fn holds(&self, request: &Prompt) -> bool {
        let whole = request.text.trim();
        let start = &whole[..whole.floor_char_boundary(COMPARED_BYTES)];
        // Some harnesses join a prompt's blocks with nothing between them.
        let may_run_on = start.len() < whole.len() || !request.files.is_empty();
        let start = start.replace('\r', "");
        let is_in = |held: String| {
            held.match_indices(&start).any(|(at, _)| {
                let before = held[..at].trim_end_matches([' ', '\t']).chars().next_back();
                let after = held[at + start.len()..].trim_start_matches([' ', '\t']).chars().next();
                matches!(before, None | Some('\n' | '>'))
                    && (may_run_on || matches!(after, None | Some('\n' | '<')))
            })
        };
        // A piece may be a whole block, or a few words of one.
        !start.is_empty() && (is_in(self.pieces.join("\n")) || is_in(self.pieces.concat()))
    }
}

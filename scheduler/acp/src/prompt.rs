//! An editor's content blocks, as one text and its files.

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource as Resource, Error};
use base64::prelude::{BASE64_STANDARD, Engine};
use lanes_proto::v1::{File, Prompt};
use percent_encoding::percent_decode_str;

use crate::error;

/// A resource is also linked where it stood, since the words around it speak of it.
pub fn read(blocks: Vec<ContentBlock>) -> Result<Prompt, Error> {
    let mut draft = Draft::default();
    for block in blocks {
        match block {
            ContentBlock::Text(block) => draft.say(&block.text),
            ContentBlock::ResourceLink(link) => draft.link(&link.name, &link.uri),
            ContentBlock::Image(image) => draft.media(image.uri, image.mime_type, &image.data)?,
            ContentBlock::Audio(audio) => draft.media(None, audio.mime_type, &audio.data)?,
            ContentBlock::Resource(embedded) => match embedded.resource {
                Resource::TextResourceContents(it) => {
                    draft.embed(&it.uri, it.mime_type, it.text.into_bytes());
                }
                Resource::BlobResourceContents(it) => {
                    draft.embed(&it.uri, it.mime_type, decode(&it.blob)?);
                }
                _ => return Err(unknown()),
            },
            _ => return Err(unknown()),
        }
    }
    let Draft(mut prompt) = draft;
    if prompt.text.trim().is_empty() && !prompt.files.is_empty() {
        prompt.text = "See what is attached.".into();
    }
    Ok(prompt)
}

/// For a steer, which can hold no files.
pub fn read_words(blocks: Vec<ContentBlock>) -> Result<String, Error> {
    match read(blocks)? {
        Prompt { text, files } if files.is_empty() => Ok(text),
        _ => Err(error::invalid("a steer takes only text and links; send files with a prompt")),
    }
}

#[derive(Default)]
struct Draft(Prompt);

impl Draft {
    /// Some editors cut a sentence into blocks, and others send a block for each paragraph.
    fn say(&mut self, words: &str) {
        let text = &mut self.0.text;
        let is_solid = |character: char| !character.is_whitespace();
        if text.ends_with(is_solid) && words.starts_with(is_solid) {
            text.push('\n');
        }
        text.push_str(words);
    }

    fn link(&mut self, name: &str, uri: &str) {
        self.say(&format!("[{name}]({uri})"));
    }

    fn embed(&mut self, uri: &str, mime_type: Option<String>, data: Vec<u8>) {
        let path = path_of(uri);
        self.link(path.rsplit('/').next().unwrap_or_default(), uri);
        self.0.files.push(File {
            path,
            mime_type: mime_type.unwrap_or_default(),
            data: data.into(),
        });
    }

    /// What was pasted has no path, and is named by its place and its type.
    fn media(&mut self, uri: Option<String>, mime_type: String, data: &str) -> Result<(), Error> {
        let path = match uri.filter(|uri| uri.starts_with(FILE)) {
            Some(uri) => path_of(&uri),
            None => {
                let ending = mime_type.rsplit('/').next().unwrap_or_default();
                format!("/pasted-{}.{ending}", self.0.files.len() + 1)
            }
        };
        self.0.files.push(File { path, mime_type, data: decode(data)?.into() });
        Ok(())
    }
}

const FILE: &str = "file://";

/// What is no file keeps its URI.
fn path_of(uri: &str) -> String {
    let Some(rest) = uri.strip_prefix(FILE) else { return uri.into() };
    let path = rest.trim_start_matches("localhost").split(['?', '#']).next().unwrap_or_default();
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

fn decode(base64: &str) -> Result<Vec<u8>, Error> {
    let decoded = BASE64_STANDARD.decode(base64);
    decoded.map_err(|why| error::invalid(format!("an attachment is not base64: {why}")))
}

fn unknown() -> Error {
    error::invalid("the prompt holds a kind of content that Lanes does not know")
}

//! How each attached file reaches the agent.
//!
//! What is put into a prompt stays in the session, and a provider that refuses it refuses every
//! later turn too. So only what every model takes goes in, judged by its bytes and not its name.
//! The rest goes as a link to a copy in the task's folder.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{
    BlobResourceContents, ContentBlock, EmbeddedResource, EmbeddedResourceResource, ImageContent,
    ResourceLink, TextResourceContents,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;
use lane_shared::folder::TaskFolder;
use lanes_proto::v1::File;
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use xxhash_rust::xxh3::xxh3_128;

use super::content::text_block;

pub const PDF: &str = "application/pdf";

/// For all the text of one prompt's files: more would crowd a model's context.
const TEXT_BYTES: usize = 256 << 10;
/// As base64 this is 5 MB, the strictest provider's limit.
const IMAGE_BYTES: usize = 3_750_000;
const IMAGE_SIDE: usize = 8000;
const PDF_BYTES: usize = 2 << 20;
/// For the images and PDFs of one prompt.
const BINARY_FILES: usize = 20;
/// How far from a file's end its closing mark may stand.
const TRAILER_BYTES: usize = 1 << 10;
const NAME_BYTES: usize = 255;

/// A file that a prompt links to.
#[derive(Debug, PartialEq)]
pub struct KeptCopy {
    pub path: PathBuf,
    pub data: Vec<u8>,
}

/// What one agent takes.
pub struct Intake<'a> {
    pub task_folder: &'a str,
    pub takes_images: bool,
    pub takes_documents: bool,
    pub takes_pdf: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    Image { mime_type: &'static str },
    Pdf,
    Link,
}

impl Intake<'_> {
    pub fn copies(&self, files: Vec<File>) -> Vec<KeptCopy> {
        let forms = self.forms(&files);
        let linked = files.into_iter().zip(forms).filter(|(_, form)| *form == Form::Link);
        linked
            .map(|(file, _)| KeptCopy { path: self.copy_path(&file), data: file.data.into() })
            .collect()
    }

    pub fn blocks(&self, files: &[File]) -> Vec<ContentBlock> {
        let mut blocks = Vec::new();
        for (file, form) in files.iter().zip(self.forms(files)) {
            let uri = file_uri(&file.path);
            match form {
                Form::Text => {
                    let text = TextResourceContents::new(String::from_utf8_lossy(&file.data), uri);
                    let text = text.mime_type(text_type(file).to_owned());
                    blocks.push(embedded(EmbeddedResourceResource::TextResourceContents(text)));
                }
                Form::Image { mime_type } => {
                    let image = ImageContent::new(BASE64_STANDARD.encode(&file.data), mime_type);
                    blocks.push(ContentBlock::Image(image));
                }
                Form::Pdf => {
                    let blob = BlobResourceContents::new(BASE64_STANDARD.encode(&file.data), uri);
                    let blob = blob.mime_type(PDF.to_owned());
                    blocks.push(embedded(EmbeddedResourceResource::BlobResourceContents(blob)));
                }
                Form::Link => blocks.extend(self.link(file)),
            }
        }
        blocks
    }

    fn forms(&self, files: &[File]) -> Vec<Form> {
        let mut text_room = TEXT_BYTES;
        let mut binary_room = BINARY_FILES;
        let fitted = files.iter().map(|file| match self.form(&file.data) {
            Form::Text if file.data.len() <= text_room => {
                text_room -= file.data.len();
                Form::Text
            }
            form @ (Form::Image { .. } | Form::Pdf) if binary_room > 0 => {
                binary_room -= 1;
                form
            }
            _ => Form::Link,
        });
        fitted.collect()
    }

    fn form(&self, data: &[u8]) -> Form {
        if data.starts_with(b"%PDF-") {
            let taken = self.takes_documents && self.takes_pdf && is_plain_pdf(data);
            return if taken { Form::Pdf } else { Form::Link };
        }
        match image_type(data) {
            Some(mime_type) if self.takes_images => Form::Image { mime_type },
            _ if self.takes_documents && is_text(data) => Form::Text,
            _ => Form::Link,
        }
    }

    /// The link has no type, which would make some adapters fetch the file and put it in after
    /// all. The words are for those that drop links, and say which file is the original.
    fn link(&self, file: &File) -> [ContentBlock; 2] {
        let copy = self.copy_path(file).to_string_lossy().into_owned();
        let link = ResourceLink::new(name(file), file_uri(&copy)).size(file.data.len() as i64);
        let words = format!("The file {} is attached. A copy of it is kept at {copy}", file.path);
        [ContentBlock::ResourceLink(link), text_block(&words)]
    }

    /// Named by its content, so that a later file of the same name does not replace it.
    fn copy_path(&self, file: &File) -> PathBuf {
        let folder = format!("{:032x}", xxh3_128(&file.data));
        TaskFolder(self.task_folder.into()).attachments().join(folder).join(name(file))
    }
}

fn embedded(resource: EmbeddedResourceResource) -> ContentBlock {
    ContentBlock::Resource(EmbeddedResource::new(resource))
}

fn name(file: &File) -> &str {
    let name = Path::new(&file.path).file_name().and_then(|name| name.to_str());
    name.filter(|name| name.len() <= NAME_BYTES && !name.contains('\0')).unwrap_or("file")
}

/// Providers refuse a block of text that is empty.
fn is_text(data: &[u8]) -> bool {
    str::from_utf8(data).is_ok_and(|text| !text.trim().is_empty() && !text.contains('\0'))
}

/// A type is guessed from a name, and by that guess a TypeScript file is a video.
fn text_type(file: &File) -> &str {
    if file.mime_type.starts_with("text/") { &file.mime_type } else { "text/plain" }
}

/// The type of a whole image that every provider takes.
fn image_type(data: &[u8]) -> Option<&'static str> {
    let size = imagesize::blob_size(data).ok()?;
    let fits = |side: usize| (1..=IMAGE_SIDE).contains(&side);
    if data.len() > IMAGE_BYTES || !fits(size.width) || !fits(size.height) {
        return None;
    }
    match imagesize::image_type(data).ok()? {
        ImageType::Png if closes_with(data, b"IEND") => Some("image/png"),
        ImageType::Jpeg if closes_with(data, b"\xff\xd9") => Some("image/jpeg"),
        ImageType::Gif if data.ends_with(b";") => Some("image/gif"),
        ImageType::Webp if is_whole_riff(data) => Some("image/webp"),
        _ => None,
    }
}

/// After four letters, a RIFF file gives the length of the rest.
fn is_whole_riff(data: &[u8]) -> bool {
    let length = data.get(4..).and_then(<[u8]>::split_first_chunk);
    length.is_some_and(|(length, rest)| u32::from_le_bytes(*length) as usize <= rest.len())
}

fn is_plain_pdf(data: &[u8]) -> bool {
    data.len() <= PDF_BYTES
        && closes_with(data, b"%%EOF")
        && memmem::find(data, b"/Encrypt").is_none()
}

fn closes_with(data: &[u8], mark: &[u8]) -> bool {
    memmem::find(&data[data.len().saturating_sub(TRAILER_BYTES)..], mark).is_some()
}

fn file_uri(path: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("file://{}", utf8_percent_encode(path, ESCAPED))
}

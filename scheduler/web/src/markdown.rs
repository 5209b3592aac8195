//! Turns an agent's Markdown into steps from which the page builds nodes. No step holds markup.

use axum::Json;
use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{
    CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream,
};
use serde::Serialize;

/// In JSON a string, an object or `null`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Step {
    Text(String),
    Open {
        tag: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        href: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        start: Option<u64>,
    },
    Code {
        language: String,
        code: String,
    },
    Close,
}

pub async fn parse(Json(texts): Json<Vec<String>>) -> Json<Vec<Vec<Step>>> {
    Json(texts.iter().map(|text| steps(text)).collect())
}

/// The text without its marks.
pub fn words(markdown: &str) -> String {
    let words = steps(markdown).into_iter().filter_map(|step| match step {
        Step::Text(text) | Step::Code { code: text, .. } => Some(text),
        _ => None,
    });
    words.collect()
}

fn steps(markdown: &str) -> Vec<Step> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut steps = Vec::new();
    let mut in_head = false;
    // Where the open links lead, and at which step each began.
    let mut links = Vec::new();
    let mut block = None;
    for event in TextMergeStream::new(Parser::new_ext(markdown, options)) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => block = Some((language(kind), String::new())),
            Event::End(TagEnd::CodeBlock) => {
                steps.extend(block.take().map(|(language, code)| Step::Code { language, code }));
            }
            Event::Start(tag) => {
                in_head |= tag == Tag::TableHead;
                links.extend(target(&tag).map(|target| (target, steps.len())));
                steps.push(open(tag, in_head));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let (target, start) = links.pop().unwrap_or_default();
                // No link can lead to a file, so its path is shown, unless the text is that already.
                let is_said =
                    |step: &Step| matches!(step, Step::Text(text) if text.contains(&target));
                if !is_link(&target) && !target.is_empty() && !steps[start..].iter().any(is_said) {
                    let path = [plain("code"), Step::Text(target), Step::Close];
                    steps.push(Step::Text(" (".into()));
                    steps.extend(path.into_iter().chain([Step::Text(")".into())]));
                }
                steps.push(Step::Close);
            }
            Event::End(tag) => {
                in_head &= tag != TagEnd::TableHead;
                steps.push(Step::Close);
            }
            Event::Text(text) if block.is_some() => {
                block.iter_mut().for_each(|(_, code)| *code += &text)
            }
            Event::Text(text) if links.is_empty() => steps.extend(with_links(&text)),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => steps.push(Step::Text(text.into_string())),
            Event::Code(text) => {
                steps.extend([plain("code"), Step::Text(text.into_string()), Step::Close]);
            }
            // Agents and shell jobs end a line where they mean to.
            Event::SoftBreak | Event::HardBreak => steps.push(Step::Text("\n".into())),
            Event::Rule => steps.extend([plain("hr"), Step::Close]),
            Event::TaskListMarker(done) => {
                steps.push(Step::Text(if done { "☑ " } else { "☐ " }.into()));
            }
        }
    }
    steps
}

fn language(kind: CodeBlockKind) -> String {
    match kind {
        CodeBlockKind::Fenced(info) => info.split([' ', ',']).next().unwrap_or_default().into(),
        CodeBlockKind::Indented => String::new(),
    }
}

/// An image is a link, so that showing a result fetches nothing.
fn target(tag: &Tag) -> Option<String> {
    match tag {
        Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
            Some(format!("mailto:{dest_url}"))
        }
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => Some(dest_url.to_string()),
        _ => None,
    }
}

/// Text in which each bare address is a link.
fn with_links(text: &str) -> Vec<Step> {
    let spans = LinkFinder::new().kinds(&[LinkKind::Url]).spans(text).collect::<Vec<_>>();
    let steps = spans.into_iter().flat_map(|span| {
        let text = Step::Text(span.as_str().into());
        match span.kind() {
            Some(_) => vec![link(span.as_str()), text, Step::Close],
            None => vec![text],
        }
    });
    steps.collect()
}

fn open(tag: Tag, in_head: bool) -> Step {
    if let Some(target) = target(&tag) {
        return link(&target);
    }
    plain(match tag {
        Tag::List(start @ Some(_)) => return Step::Open { tag: "ol", href: None, start },
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph | Tag::HtmlBlock => "p",
        // Below the page's own headings.
        Tag::Heading { level, .. } => ["h3", "h4", "h5"].get(level as usize - 1).unwrap_or(&"h6"),
        Tag::BlockQuote(_) => "blockquote",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell if in_head => "th",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    })
}

fn plain(tag: &'static str) -> Step {
    Step::Open { tag, href: None, start: None }
}

fn is_link(url: &str) -> bool {
    let scheme = url.split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    matches!(&*scheme, "http" | "https" | "mailto")
}

fn link(url: &str) -> Step {
    match is_link(url) {
        true => Step::Open { tag: "a", href: Some(url.into()), start: None },
        false => plain("span"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::steps;

    #[test]
    fn html_is_text() {
        let expected = json!([{ "tag": "p" }, "a ", "<b onclick=x>", "b", null]);
        assert_eq!(json!(steps("a <b onclick=x>b")), expected);
    }

    #[test]
    fn only_web_and_mail_addresses_become_links_and_images_are_links() {
        let opened = |markdown| json!(steps(markdown))[1].clone();
        for unsafe_link in [
            "[a](javascript:x)",
            "[a](JaVa&#115;cript:x)",
            "![a](data:x)",
            "[a](//b)",
            "[a](#/new)",
        ] {
            assert_eq!(opened(unsafe_link), json!({ "tag": "span" }), "{unsafe_link}");
        }
        assert_eq!(opened("![a](HTTPS://b/c)"), json!({ "tag": "a", "href": "HTTPS://b/c" }));
        assert_eq!(opened("<a@b.c>"), json!({ "tag": "a", "href": "mailto:a@b.c" }));
    }
}

//! Turns an agent's Markdown into steps from which the page builds nodes. No step holds markup.

use axum::Json;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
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
    Close,
}

pub async fn parse(Json(texts): Json<Vec<String>>) -> Json<Vec<Vec<Step>>> {
    Json(texts.iter().map(|text| steps(text)).collect())
}

fn steps(markdown: &str) -> Vec<Step> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut steps = Vec::new();
    let mut in_head = false;
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(tag) => {
                in_head |= tag == Tag::TableHead;
                steps.push(open(tag, in_head));
            }
            Event::End(tag) => {
                in_head &= tag != TagEnd::TableHead;
                steps.push(Step::Close);
            }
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

fn open(tag: Tag, in_head: bool) -> Step {
    plain(match tag {
        Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
            return link(&format!("mailto:{dest_url}"));
        }
        // An image is a link, so that showing a result fetches nothing.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => return link(&dest_url),
        Tag::List(start @ Some(_)) => return Step::Open { tag: "ol", href: None, start },
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph | Tag::HtmlBlock => "p",
        // Below the page's own headings.
        Tag::Heading { level, .. } => ["h3", "h4", "h5"].get(level as usize - 1).unwrap_or(&"h6"),
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) => "pre",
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

fn link(url: &str) -> Step {
    let scheme = url.split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    match &*scheme {
        "http" | "https" | "mailto" => Step::Open { tag: "a", href: Some(url.into()), start: None },
        _ => plain("span"),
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

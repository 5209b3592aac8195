//! Finds the JSON-RPC messages in a line, however badly it is written, in bounded memory.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// How many values of one message are kept. Each costs far more in memory than on the wire.
const NODES: usize = 100_000;
/// Past that, the first few keys of the outer objects are still kept: they say what the message is.
const SPARED_KEYS: usize = 16;
const SPARED_DEPTH: usize = 4;
/// Deeper values become null, where serde_json would refuse the whole line.
const DEPTH: usize = 64;

/// Gives each object in the line or its batch to `each`. Returns whether nothing was skipped.
pub fn frames(line: &[u8], mut each: impl FnMut(Value)) -> bool {
    let text = repair_surrogates(String::from_utf8_lossy(line));
    let mut found = false;
    let clean = parse(&text, &mut |frame| {
        found = true;
        each(frame);
    });
    // Half a frame or a banner with no line end may stand before a whole frame.
    if !found && let Some(start @ 1..) = last_object(text.as_bytes()) {
        parse(&text[start..], &mut |frame| {
            if frame["jsonrpc"].is_string() {
                each(frame);
            }
        });
    }
    clean
}

/// Whether a part of a message is so large or so deep that some of it may have been dropped.
pub fn may_be_cut(part: &Value) -> bool {
    // The rest of the message takes a few values, and a few levels.
    const MARGIN: usize = 8;
    let mut unseen = vec![(part, 0)];
    let mut count = 0;
    while let Some((value, depth)) = unseen.pop() {
        count += 1;
        if count + MARGIN >= NODES || depth + MARGIN >= DEPTH {
            return true;
        }
        let items = value.as_array().into_iter().flatten();
        let fields = value.as_object().into_iter().flat_map(Map::values);
        unseen.extend(items.chain(fields).map(|child| (child, depth + 1)));
    }
    false
}

/// Where the object that ends the line begins, whatever the order of its keys.
fn last_object(line: &[u8]) -> Option<usize> {
    let line = line.trim_ascii_end().strip_suffix(b"}")?;
    let is_escaped =
        |at: usize| line[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 1;
    let mut depth = 1;
    let mut quoted = false;
    (0..line.len()).rev().find(|&at| {
        match line[at] {
            b'"' if !is_escaped(at) => quoted = !quoted,
            b'}' if !quoted => depth += 1,
            b'{' if !quoted => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

fn parse(text: &str, each: &mut dyn FnMut(Value)) -> bool {
    let mut json = serde_json::Deserializer::from_str(text);
    while json.end().is_err() {
        if json.deserialize_any(Frames(each)).is_err() {
            return false;
        }
    }
    true
}

/// JavaScript writes half a surrogate pair when it cuts a string between the two.
fn repair_surrogates(mut text: Cow<str>) -> Cow<str> {
    let unit = |text: &str, at: usize| {
        u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
    };
    let mut at = 0;
    while let Some(skip) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += skip;
        match unit(&text, at) {
            Some(0xD800..0xDC00) if matches!(unit(&text, at + 6), Some(0xDC00..0xE000)) => at += 6,
            Some(0xD800..0xE000) => text.to_mut().replace_range(at..at + 6, "\\uFFFD"),
            _ => {}
        }
        at += 2;
    }
    text
}

struct Frames<'a>(&'a mut dyn FnMut(Value));

impl<'de> Visitor<'de> for Frames<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a message or a batch")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        Node { left: &mut { NODES }, depth: 0 }.visit_map(map).map(self.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut batch: A) -> Result<(), A::Error> {
        while let Some(frame) = batch.next_element_seed(Node { left: &mut { NODES }, depth: 0 })? {
            if frame.is_object() {
                self.0(frame);
            }
        }
        Ok(())
    }
}

struct Node<'a> {
    left: &'a mut usize,
    depth: usize,
}

impl Node<'_> {
    fn child(&mut self) -> Node<'_> {
        Node { left: self.left, depth: self.depth + 1 }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        *self.left = self.left.saturating_sub(1);
        if self.depth > DEPTH {
            json.deserialize_ignored_any(IgnoredAny).map(|_| Value::Null)
        } else {
            json.deserialize_any(self)
        }
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<Value, A::Error> {
        let mut values = Vec::new();
        while *self.left > 0 {
            let Some(value) = seq.next_element_seed(self.child())? else {
                return Ok(values.into());
            };
            values.push(value);
        }
        IgnoredAny.visit_seq(seq).map(|_| values.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = map.next_key()? {
            if *self.left > 0 || (self.depth < SPARED_DEPTH && object.len() < SPARED_KEYS) {
                object.insert(key, map.next_value_seed(self.child())?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(object.into())
    }
}

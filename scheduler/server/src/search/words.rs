//! Text as it is searched. A word is found wherever its folded form is part of a folded text, so no
//! script needs spaces between its words, and no character is an operator.
//!
//! Stored text depends on all of this: a change here raises the index's `VERSION`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use lanes_client::text;
use unicode_normalization::UnicodeNormalization;

/// The characters in a gram. With three, a rare word made of common syllables is in most texts.
const GRAM: usize = 5;
/// A shorter gram is in nearly every text. One CJK character is long enough.
const SHORTEST_GRAM_BYTES: usize = 3;
/// More grams of one word would narrow the search no further.
const GRAMS_ASKED: usize = 8;

/// Without case, accents, escape sequences and differences of width or spacing.
pub fn fold(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text::clean(text).nfkd().filter(|&character| !is_accent(character)) {
        // By way of the upper case, `ß` is `ss` and both sigmas are one.
        let lower = character.to_lowercase().flat_map(char::to_uppercase);
        for letter in lower.flat_map(char::to_lowercase) {
            match letter {
                'ø' => plain.push('o'),
                'ł' => plain.push('l'),
                'đ' => plain.push('d'),
                'æ' => plain.push_str("ae"),
                'œ' => plain.push_str("oe"),
                '‘' | '’' => plain.push('\''),
                '“' | '”' => plain.push('"'),
                '‐' | '–' => plain.push('-'),
                letter => plain.push(letter),
            }
        }
    }
    // Put together again, a Hangul syllable is not found within another.
    plain.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect()
}

/// Marks that people leave out when they type. Those that spell a word, as in Hindi, stay.
fn is_accent(character: char) -> bool {
    matches!(character,
        '\u{300}'..='\u{36f}'
        // Hebrew points and Arabic vowels.
        | '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{64b}'..='\u{65f}'
        // The soft hyphen, joiners and variation selectors.
        | '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{fe00}'..='\u{fe0f}')
}

/// The index's terms for a folded text.
pub fn terms(folded: &str) -> String {
    let words: BTreeSet<_> = folded.split(' ').collect();
    let grams: BTreeSet<_> = words.into_iter().flat_map(grams).collect();
    grams.into_iter().map(|gram| term(gram) + " ").collect()
}

/// The gram that starts at each character. Those at the word's end are shorter.
fn grams(word: &str) -> impl Iterator<Item = &str> {
    let grams = word.char_indices().map(|(start, _)| {
        let rest = &word[start..];
        &rest[..rest.char_indices().nth(GRAM).map_or(rest.len(), |(end, _)| end)]
    });
    grams.filter(|gram| gram.len() >= SHORTEST_GRAM_BYTES)
}

/// In hexadecimal, it means nothing to FTS5's tokenizer or its query language.
fn term(gram: &str) -> String {
    let digits = gram.bytes().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// The words that a person looks for, folded.
#[derive(Clone, Debug, Default)]
pub struct Words(BTreeSet<String>);

impl Words {
    pub fn new(text: &str) -> Self {
        Self(fold(text).split_whitespace().map(str::to_owned).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For each word that is long enough, an FTS5 query for the texts that may hold it. The longest
    /// comes first, as the likeliest to be rare.
    pub fn queries(&self) -> impl Iterator<Item = String> {
        let mut words: Vec<_> = self.0.iter().collect();
        words.sort_by_key(|word| Reverse(word.len()));
        words.into_iter().filter_map(|word| {
            let whole = grams(word).filter(|gram| gram.chars().count() == GRAM);
            let whole: Vec<_> = whole.map(term).collect();
            if whole.is_empty() {
                return grams(word).next().map(|start| term(start) + "*");
            }
            let spread = whole.iter().step_by(whole.len().div_ceil(GRAMS_ASKED));
            Some(spread.cloned().collect::<Vec<_>>().join(" AND "))
        })
    }

    /// Drops the words that a folded text holds.
    pub fn strike_out(&mut self, folded: &str) {
        self.0.retain(|word| !folded.contains(word));
    }
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn what_reads_alike_folds_alike() {
        let alike = [
            ("Crème  BRÛLÉE\n", "creme brulee"),
            ("cafe\u{301}", "CAFÉ"),
            ("Straße GROẞ", "STRASSE gross"),
            ("ΟΔΌΣ", "οδος"),
            ("İstanbul ırmak", "istanbul IRMAK"),
            ("Łódź Ørsted", "lodz orsted"),
            ("ＳＨＡ‑２５６ ﾃﾞｰﾀ", "sha-256 データ"),
            ("don’t \x1b[31mstop", "don't stop"),
        ];
        for (one, other) in alike {
            assert_eq!(fold(one), fold(other));
        }
        for (text, word) in [("한", "하"), ("が", "か"), ("कम", "काम")] {
            assert!(!fold(text).contains(&fold(word)), "{text} holds {word}");
        }
    }
}

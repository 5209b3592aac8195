//! Bounds on cost, tokens and memory, as the config and the command line write them. `none` is read as 0.

use lanes_proto::v1::Budget;
use serde::Deserialize;

const NONE: &str = "none";
/// Far above any bill, and far below what a sum can hold.
pub const MOST_DOLLARS: f64 = 1e6;
const MOST_TOKENS: f64 = 1e15;
/// Nothing starts in less, so a smaller size is a slip, such as `8` for `8G`.
pub const LEAST_BYTES: u64 = 16 << 20;
const MOST_BYTES: u64 = 1 << 50;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Cost(f64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Tokens(u64);

/// In bytes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub u64);

pub fn budget(cost: Option<Cost>, tokens: Option<Tokens>) -> Budget {
    Budget { max_cost: cost.map(|cost| cost.0), max_tokens: tokens.map(|tokens| tokens.0) }
}

/// Each bound from the first of these that has it.
pub fn nearest(budgets: &[Budget]) -> Budget {
    Budget {
        max_cost: budgets.iter().find_map(|budget| budget.max_cost),
        max_tokens: budgets.iter().find_map(|budget| budget.max_tokens),
    }
}

pub fn parse_cost(text: &str) -> Result<Cost, String> {
    match text.trim().trim_start_matches('$').parse() {
        _ if text.trim() == NONE => Ok(Cost(0.0)),
        Ok(dollars) if (1e-6..=MOST_DOLLARS).contains(&dollars) => Ok(Cost(dollars)),
        _ => Err(format!(
            "`{text}` is not a bound on cost: give dollars above 0 and up to a million, such as 5 or 0.50, or `{NONE}`"
        )),
    }
}

pub fn parse_tokens(text: &str) -> Result<Tokens, String> {
    let word = text.trim().to_lowercase().replace('_', "");
    let units = [('k', 1e3), ('m', 1e6), ('g', 1e9), ('b', 1e9)];
    let scaled = units.iter().find_map(|&(unit, size)| Some((word.strip_suffix(unit)?, size)));
    let (number, size) = scaled.unwrap_or((&word, 1.0));
    match number.trim().parse::<f64>().map(|number| (number * size).round()) {
        _ if word == NONE => Ok(Tokens(0)),
        Ok(tokens) if (1.0..=MOST_TOKENS).contains(&tokens) => Ok(Tokens(tokens as u64)),
        _ => Err(format!(
            "`{text}` is not a bound on tokens: give a number above 0, such as 500k or 2M, or `{NONE}`"
        )),
    }
}

/// The units are powers of 1,024, however they are spelled.
pub fn parse_size(text: &str) -> Result<Size, String> {
    let word = text.trim().to_lowercase();
    let bare = word.strip_suffix("ib").or(word.strip_suffix('b')).unwrap_or(&word);
    let units = [('k', 10), ('m', 20), ('g', 30), ('t', 40)];
    let scaled = units.iter().find_map(|&(unit, shift)| Some((bare.strip_suffix(unit)?, shift)));
    let (number, shift) = scaled.unwrap_or((bare, 0));
    match number.trim().parse::<f64>().map(|number| (number * (1u64 << shift) as f64) as u64) {
        _ if word == NONE => Ok(Size(0)),
        Ok(bytes @ LEAST_BYTES..=MOST_BYTES) => Ok(Size(bytes)),
        _ => Err(format!(
            "`{text}` is not a size: give at least 16M, with its unit, such as 512M or 8G, or `{NONE}`"
        )),
    }
}

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        parse_size(&crate::toml_file::as_typed(&value))
    }
}

impl TryFrom<toml::Value> for Cost {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        parse_cost(&crate::toml_file::as_typed(&value))
    }
}

impl TryFrom<toml::Value> for Tokens {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        parse_tokens(&crate::toml_file::as_typed(&value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_read_as_people_write_them() {
        let tokens =
            ["2M", "1.5m", "500k", " 1_000 ", "none"].map(|it| parse_tokens(it).unwrap().0);
        assert_eq!(tokens, [2_000_000, 1_500_000, 500_000, 1000, 0]);
        assert_eq!(["5", "$0.25", "none"].map(|it| parse_cost(it).unwrap().0), [5.0, 0.25, 0.0]);
        for bad in ["0", "-1", "", "nan", "inf", "five", "1e99", "1,5"] {
            assert!(parse_cost(bad).is_err() && parse_tokens(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_size_is_read_in_any_spelling_and_as_it_is_shown() {
        let sizes =
            ["8G", "8 GiB", "8gb", "8192M", "8589934592"].map(|it| parse_size(it).unwrap().0);
        assert_eq!(sizes, [8 << 30; 5]);
        for shown in ["16M", "640M", "1.5G", "100G", "2T"] {
            assert_eq!(lanes_proto::size(parse_size(shown).unwrap().0), shown);
        }
        for bad in ["0", "8", "1M", "-1G", "", "G", "nan", "inf", "50%", "8 gigs", "1e99"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }
}

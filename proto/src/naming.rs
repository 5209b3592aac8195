//! Which of an agent's choices, fields or alternatives a word means.

/// The place of the one item that goes by the word: by its id, else by its name, else by either in
/// any case. Ids come first so that a program, which sends them, can reach every item.
pub fn place_of<T>(items: &[T], word: &str, id_and_name: fn(&T) -> [&str; 2]) -> Option<usize> {
    let only = |test: &dyn Fn([&str; 2]) -> bool| {
        let mut places = (0..items.len()).filter(|&place| test(id_and_name(&items[place])));
        places.next().filter(|_| places.next().is_none())
    };
    let lower = word.to_lowercase();
    only(&|[id, _]| id == word)
        .or_else(|| only(&|[_, name]| !word.is_empty() && name == word))
        .or_else(|| {
            only(&|both| both.iter().any(|it| !it.is_empty() && it.to_lowercase() == lower))
        })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_id_outranks_a_name_and_a_word_in_doubt_means_nothing() {
        let items = [["0", "1"], ["1", "Über"], ["2", "go"], ["3", "GO"], ["4", ""]];
        let places = ["1", "über", "GO", "Go", "", "5"]
            .map(|word| super::place_of(&items, word, |item| *item));
        assert_eq!(places, [Some(1), Some(1), Some(3), None, None, None]);
    }
}

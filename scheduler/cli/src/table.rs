//! Aligned columns.

use std::fmt::{self, Display};

use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};
use lanes_client::text;

/// One line of clean text.
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(text: impl Display, style: Style) -> Self {
        let text = text::clean(&text.to_string()).replace(['\n', '\t'], " ");
        Self { text, style }
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, Style::new())
    }
}

/// On a terminal, the last column is cut to fit.
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[Cell; COLUMNS]>,
    is_cut: bool,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        let headings = headings.map(|heading| Cell::styled(heading, Style::new().dim()));
        Self { rows: vec![headings], is_cut: true }
    }

    /// For a last column that people copy from.
    pub fn uncut(self) -> Self {
        Self { is_cut: false, ..self }
    }

    pub fn row(&mut self, cells: [Cell; COLUMNS]) {
        self.rows.push(cells);
    }

    /// The table, or the sentence when it has no rows.
    pub fn or(&self, sentence: &str) -> String {
        if self.rows.len() > 1 { self.to_string() } else { sentence.to_owned() }
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        /// A narrower last column says nothing, so the line wraps instead.
        const LEAST_ROOM: usize = 12;
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| measure_text_width(&row[column].text)).max().unwrap_or(0)
        });
        let taken: usize = widths[..COLUMNS - 1].iter().map(|width| width + 2).sum();
        let size = Term::stdout().size_checked().filter(|_| self.is_cut);
        let room = size.map_or(usize::MAX, |(_, columns)| {
            usize::from(columns).saturating_sub(taken).max(LEAST_ROOM)
        });
        for row in &self.rows {
            let mut line = String::new();
            for (column, Cell { text, style }) in row.iter().enumerate() {
                let text = match column + 1 == COLUMNS {
                    true => truncate_str(text, room, "…"),
                    false => pad_str(text, widths[column] + 2, Alignment::Left, None),
                };
                line += &style.apply_to(text).to_string();
            }
            writeln!(formatter, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn wide_characters_align_and_cells_stay_on_their_line() {
        let mut table = Table::new(["NAME", "N"]);
        table.row(["日本語".into(), 1.into()]);
        table.row(["a\n\x1b[2Jb".into(), 2.into()]);
        let text = table.to_string();
        assert_eq!(console::strip_ansi_codes(&text), "NAME    N\n日本語  1\na b     2\n");
    }
}

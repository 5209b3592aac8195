//! Aligned columns.

use std::fmt::{self, Display};

use console::{Style, Term, measure_text_width, truncate_str};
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

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, Style::new())
    }
}

pub fn heading(text: &str) -> Cell {
    Cell::styled(text, Style::new().dim())
}

/// Each row as a line, with every cell padded to its column's width and a gap.
pub fn align(rows: &[Vec<&Cell>]) -> Vec<String> {
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..rows.first().map_or(0, Vec::len) {
        let widths: Vec<_> = rows.iter().map(|row| measure_text_width(&row[column].text)).collect();
        let widest = widths.iter().copied().max().unwrap_or(0);
        for ((line, row), width) in lines.iter_mut().zip(rows).zip(widths) {
            let Cell { text, style } = row[column];
            *line += &format!("{}{}", style.apply_to(text), " ".repeat(widest - width + 2));
        }
    }
    lines
}

/// On a terminal, the last column is cut to fit.
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[Cell; COLUMNS]>,
    is_cut: bool,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![headings.map(heading)], is_cut: true }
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
        let leading = self.rows.iter().map(|row| row[..COLUMNS - 1].iter().collect());
        let lines = align(&Vec::from_iter(leading));
        let taken = measure_text_width(&lines[0]);
        let size = Term::stdout().size_checked().filter(|_| self.is_cut);
        let room = size.map_or(usize::MAX, |(_, columns)| {
            usize::from(columns).saturating_sub(taken).max(LEAST_ROOM)
        });
        for (line, row) in lines.iter().zip(&self.rows) {
            let Cell { text, style } = &row[COLUMNS - 1];
            let line = format!("{line}{}", style.apply_to(truncate_str(text, room, "…")));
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

//! The Markdown that is printed, and the figures in it.

use std::fmt::{self, Display};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::procfs;
use crate::programs::{Programs, output};

/// The cell for what was not measured.
pub const ABSENT: &str = "–";

/// The fixed part of a table. Its first and last columns hold text, and the others figures.
pub struct Table {
    pub title: &'static str,
    pub note: &'static str,
    pub columns: &'static [&'static str],
}

/// The tables that have rows, in the order of their first.
#[derive(Default)]
pub struct Report {
    tables: Vec<(&'static Table, Vec<Vec<String>>)>,
}

impl Report {
    pub fn add(&mut self, table: &'static Table, row: Vec<String>) {
        match self.tables.iter().position(|(other, _)| other.title == table.title) {
            Some(index) => self.tables[index].1.push(row),
            None => self.tables.push((table, vec![row])),
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (table, rows) in &self.tables {
            writeln!(f, "\n## {}\n\n{}\n", table.title, table.note)?;
            writeln!(f, "| {} |", table.columns.join(" | "))?;
            writeln!(f, "|---|{}---|", "--:|".repeat(table.columns.len() - 2))?;
            for row in rows {
                writeln!(f, "| {} |", row.join(" | "))?;
            }
        }
        Ok(())
    }
}

/// The machine and the conditions. To be called before the measurements add to the load.
pub fn preamble(programs: &Programs) -> Result<String> {
    let helm = output(Command::new(programs.helm()).args(["version", "--short"]))?;
    Ok(format!(
        "# Benchmark\n\n\
         - Machine: {}. The handlers share it with the sandbox and the API server. This is not Lambda.\n\
         - Stock has its best case: the bytecode of its AWS CLI is compiled beforehand.\n\
         - Stock, ours and the floor run the same helm, {helm}, from stock's layer.",
        procfs::machine()?
    ))
}

/// The middle sample, or the higher of the two in the middle.
pub fn median<T: Copy + Ord>(samples: &[T]) -> Option<T> {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() / 2).copied()
}

pub fn verdict(target: impl Display, holds: bool) -> String {
    format!("{target}: {}", if holds { "holds" } else { "**missed**" })
}

pub fn milliseconds(time: Duration) -> String {
    match time.as_millis() {
        0..100 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        whole => format!("{} ms", thousands(whole)),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.1}×")
}

/// A whole number with commas.
pub fn thousands(number: impl Display) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_from_the_right() {
        let grouped = [7, 999, 1_000, 123_456, 1_234_567].map(thousands);
        assert_eq!(grouped, ["7", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn an_outlier_does_not_move_the_median() {
        assert_eq!(median(&[900, 1, 2]), Some(2));
        assert_eq!(median::<u64>(&[]), None);
    }
}

//! How text reaches the terminal: coloured only for a person, and never able to drive it.

use std::ffi::OsStr;
use std::io::{IsTerminal, Write};

/// What a piece of text means to its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Something succeeded.
    Good,
    /// Something failed.
    Bad,
    /// Something needs a second look.
    Warning,
    /// Background detail.
    Faint,
    /// A heading or a name.
    Strong,
}

/// Colours text for one output stream, or leaves it plain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    colour: bool,
}

impl Style {
    /// The style for standard output.
    pub fn stdout() -> Self {
        Self::for_stream(std::io::stdout().is_terminal())
    }

    /// The style for standard error.
    pub fn stderr() -> Self {
        Self::for_stream(std::io::stderr().is_terminal())
    }

    fn for_stream(terminal: bool) -> Self {
        let (no_color, term) = (std::env::var_os("NO_COLOR"), std::env::var_os("TERM"));
        Self { colour: wants_colour(terminal, no_color.as_deref(), term.as_deref()) }
    }

    /// `text`, made [`harmless`] and coloured for its tone.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let text = harmless(text);
        let code = match tone {
            Tone::Good => "32",
            Tone::Bad => "31",
            Tone::Warning => "33",
            Tone::Faint => "2",
            Tone::Strong => "1",
        };
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
    }
}

fn wants_colour(terminal: bool, no_color: Option<&OsStr>, term: Option<&OsStr>) -> bool {
    terminal && no_color.is_none_or(OsStr::is_empty) && term != Some(OsStr::new("dumb"))
}

/// Spells out every character that could move the cursor, start a new line or reorder the text.
///
/// Names and reasons come from templates and events, which may be somebody else's. The escapes are
/// JSON's, so JSON stays JSON.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character {
            '\n' | '\r' | '\t' => safe.extend(character.escape_default()),
            _ if character.is_control() || reorders => {
                safe.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// Like [`harmless`], for a message that is meant to have several lines.
pub fn harmless_lines(text: &str) -> String {
    text.lines().map(harmless).collect::<Vec<_>>().join("\n")
}

/// Prints a line on standard output.
///
/// A reader that has gone away, as `head` does, must not stop the sandbox from cleaning up, so a
/// failed write is dropped where `println!` would panic.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a line on standard error, as [`say`] does on standard output.
pub fn note(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(harmless("a\x1b[2J\r\n\u{202e}é\\"), "a\\u001b[2J\\r\\n\\u202eé\\");
        assert_eq!(harmless_lines("a\n\x07b"), "a\n\\u0007b");
    }

    #[test]
    fn colour_needs_a_terminal_and_no_objection() {
        let set = |value: &'static str| Some(OsStr::new(value));
        assert!(wants_colour(true, None, set("xterm")));
        assert!(wants_colour(true, set(""), None));
        assert!(!wants_colour(false, None, set("xterm")));
        assert!(!wants_colour(true, set("1"), set("xterm")));
        assert!(!wants_colour(true, None, set("dumb")));
    }
}

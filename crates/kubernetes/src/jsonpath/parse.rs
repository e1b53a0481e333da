//! From the text of a template to its pieces.

use serde_json::Value;

use super::MAX_NESTING;
use super::syntax::{Operator, Piece, Slice, SliceEnd, Step};

const OPERATOR_CHARACTERS: [char; 4] = ['!', '<', '>', '='];

/// Parses text with expressions in braces.
pub(super) fn template(mut rest: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut open_ranges = 0_usize;
    while let Some((text, inside)) = rest.split_once('{') {
        if !text.is_empty() {
            pieces.push(Piece::Text(text.to_owned()));
        }
        let mut cursor = Cursor { rest: inside, depth: 0 };
        let piece = cursor.piece()?;
        match piece {
            Piece::Range(_) if open_ranges == MAX_NESTING => {
                return Err(format!("ranges nest more than {MAX_NESTING} deep"));
            }
            Piece::Range(_) => open_ranges += 1,
            Piece::End => {
                open_ranges = open_ranges.checked_sub(1).ok_or("`end` has no `range` before it")?;
            }
            Piece::Text(_) | Piece::Print(_) => {}
        }
        pieces.push(piece);
        rest = cursor.rest;
    }
    if !rest.is_empty() {
        pieces.push(Piece::Text(rest.to_owned()));
    }
    Ok(pieces)
}

struct Cursor<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Cursor<'a> {
    /// Reads up to and including the closing brace.
    fn piece(&mut self) -> Result<Piece, String> {
        let mut steps = Vec::new();
        let mut keyword = None;
        loop {
            let Some(next) = self.rest.chars().next() else {
                return Err("a `{` is not closed".to_owned());
            };
            match next {
                '}' => break,
                ' ' | '@' | '$' => self.rest = &self.rest[1..],
                '.' => self.dotted(&mut steps)?,
                '[' if self.eat("[?(") => steps.push(self.filter()?),
                '[' => steps.extend(self.brackets()?),
                '"' | '\'' => steps.push(self.quoted(next)?),
                '+' | '-' | '0'..='9' => steps.push(self.number()?),
                _ if starts_word(next) => match self.take_until(0, ends_word) {
                    "true" => steps.push(Step::Constant(Value::Bool(true))),
                    "false" => steps.push(Step::Constant(Value::Bool(false))),
                    word @ ("range" | "end") if keyword.is_none() => keyword = Some(word),
                    word => {
                        return Err(format!("unexpected word `{word}`; write a key as `.{word}`"));
                    }
                },
                _ => return Err(format!("unexpected character {next:?}")),
            }
        }
        self.take(1);
        Ok(match keyword {
            Some("range") => Piece::Range(steps),
            Some(_) => Piece::End,
            None => Piece::Print(steps),
        })
    }

    fn dotted(&mut self, steps: &mut Vec<Step>) -> Result<(), String> {
        if self.eat("..") {
            if matches!(steps.last(), Some(Step::Descend)) {
                return Err("`..` cannot follow `..`".to_owned());
            }
            steps.push(Step::Descend);
            if !self.rest.starts_with(starts_word) {
                return Ok(());
            }
        } else {
            self.take(1);
        }
        let mut escaped = false;
        let name = self.take_until(0, |character| {
            let ends = !escaped && ends_word(character);
            escaped = !escaped && character == '\\';
            ends
        });
        steps.push(match name {
            "*" => Step::Wildcard,
            _ => Step::Field(name.replace('\\', "")),
        });
        Ok(())
    }

    fn brackets(&mut self) -> Result<Vec<Step>, String> {
        let inside = &self.take_until(1, |character| matches!(character, ']' | '\n'))[1..];
        if !self.eat("]") {
            return Err("a `[` is not closed".to_owned());
        }
        if inside.contains(',') {
            let mut branches = Vec::new();
            for branch in inside.split(',') {
                branches.push(self.nested(&format!("[{}]", branch.trim_matches(' ')))?);
            }
            return Ok(vec![Step::Union(branches)]);
        }
        // A quoted key is read again as a path, which is why its dots need escaping.
        if let Some(key) = inside.strip_prefix('\'').and_then(|key| key.strip_suffix('\''))
            && !key.contains('\'')
        {
            return self.nested(&format!(".{key}"));
        }
        let slice = slice(inside).ok_or_else(|| {
            format!("`[{inside}]` is not an index, a slice, a 'key' or a ?(filter)")
        })?;
        Ok(vec![Step::Slice(slice)])
    }

    fn filter(&mut self) -> Result<Step, String> {
        // Only the first quoted string can hide a parenthesis.
        let (mut quote, mut closed, mut previous) = (None, false, '(');
        let inside = self.take_until(0, |character| {
            if quote.is_none() && matches!(character, '"' | '\'') {
                quote = Some(character);
            } else if quote == Some(character) && previous != '\\' {
                closed = true;
            }
            previous = character;
            character == '\n' || (character == ')' && (quote.is_none() || closed))
        });
        if !self.eat(")]") {
            return Err("a filter must end with `)]`".to_owned());
        }
        Ok(match split_comparison(inside) {
            Some((left, symbol, right)) => {
                Step::Compare(self.nested(left)?, operator(symbol)?, self.nested(right)?)
            }
            None => Step::Exists(self.nested(inside)?),
        })
    }

    fn quoted(&mut self, quote: char) -> Result<Step, String> {
        let mut previous = quote;
        let opened = self.take_until(1, |character| {
            let ends = character == '\n' || (character == quote && previous != '\\');
            previous = character;
            ends
        });
        if !self.rest.starts_with(quote) {
            return Err("a quoted string is not closed".to_owned());
        }
        self.take(1);
        let text = unescape(&opened[1..], quote).ok_or("a quoted string has an invalid escape")?;
        Ok(Step::Quoted(Value::String(text)))
    }

    fn number(&mut self) -> Result<Step, String> {
        let text = self.take_until(1, |character| !matches!(character, '.' | '0'..='9'));
        match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(integer), _) => Ok(Step::Constant(Value::from(integer))),
            (_, Ok(float)) if float.is_finite() => Ok(Step::Constant(Value::from(float))),
            _ => Err(format!("`{text}` is not a number")),
        }
    }

    /// Parses an expression found inside brackets.
    fn nested(&self, expression: &str) -> Result<Vec<Step>, String> {
        if self.depth == MAX_NESTING {
            return Err(format!("brackets nest more than {MAX_NESTING} deep"));
        }
        let closed = format!("{expression}}}");
        let piece = Cursor { rest: &closed, depth: self.depth + 1 }.piece()?;
        match piece {
            Piece::Print(steps) => Ok(steps),
            _ => Err("`range` and `end` cannot stand inside brackets".to_owned()),
        }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest.starts_with(prefix);
        if found {
            self.take(prefix.len());
        }
        found
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    /// Takes `known` bytes, then everything before the first character that `ends` accepts.
    fn take_until(&mut self, known: usize, mut ends: impl FnMut(char) -> bool) -> &'a str {
        let found = self.rest[known..].char_indices().find(|&(_, character)| ends(character));
        let length = found.map_or(self.rest.len(), |(offset, _)| known + offset);
        self.take(length)
    }
}

fn starts_word(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

fn ends_word(character: char) -> bool {
    " \t\r\n.,[]$@{}".contains(character)
}

fn slice(text: &str) -> Option<Slice> {
    let text = if text == "*" { ":" } else { text };
    let mut numbers: Vec<Option<i64>> = Vec::new();
    for part in text.split(':') {
        numbers.push(match part {
            "" => None,
            _ if part.starts_with('+') => return None,
            _ => Some(part.parse().ok()?),
        });
    }
    let bound = |end: Option<i64>| end.map_or(SliceEnd::Open, SliceEnd::Before);
    let (start, end, stride) = match numbers[..] {
        [start] => (start, SliceEnd::AfterOne, None),
        [start, end] => (start, bound(end), None),
        [start, end, stride] => (start, bound(end), stride),
        _ => return None,
    };
    Some(Slice { start: start.unwrap_or(0), end, stride: stride.unwrap_or(1) })
}

/// Splits a filter into operand, operator and operand, none of them empty.
fn split_comparison(filter: &str) -> Option<(&str, &str, &str)> {
    let (left, rest) = filter.split_at(filter.find(OPERATOR_CHARACTERS)?);
    let right_bytes = rest.trim_start_matches(OPERATOR_CHARACTERS).len().max(1);
    let (symbol, right) = rest.split_at(rest.len() - right_bytes);
    (!left.is_empty() && !symbol.is_empty()).then_some((left, symbol, right))
}

fn operator(symbol: &str) -> Result<Operator, String> {
    match symbol {
        "==" => Ok(Operator::Equal),
        "!=" => Ok(Operator::NotEqual),
        "<" => Ok(Operator::Less),
        "<=" => Ok(Operator::LessOrEqual),
        ">" => Ok(Operator::Greater),
        ">=" => Ok(Operator::GreaterOrEqual),
        _ => Err(format!("`{symbol}` is not one of ==, !=, <, <=, > and >=")),
    }
}

/// Resolves Go's string escapes.
fn unescape(mut rest: &str, quote: char) -> Option<String> {
    let mut bytes: Vec<u8> = Vec::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let kind = escape.chars().next()?;
        let (code, length) = match kind {
            'a' => (0x07, 1),
            'b' => (0x08, 1),
            't' => (0x09, 1),
            'n' => (0x0a, 1),
            'v' => (0x0b, 1),
            'f' => (0x0c, 1),
            'r' => (0x0d, 1),
            '0'..='7' => (digits(escape.get(..3)?, 8)?, 3),
            'x' => (digits(escape.get(1..3)?, 16)?, 3),
            'u' => (digits(escape.get(1..5)?, 16)?, 5),
            'U' => (digits(escape.get(1..9)?, 16)?, 9),
            _ if kind == '\\' || kind == quote => (u32::from(kind), 1),
            _ => return None,
        };
        if matches!(kind, 'u' | 'U') {
            bytes.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes());
        } else {
            bytes.push(u8::try_from(code).ok()?);
        }
        rest = &escape[length..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn digits(text: &str, radix: u32) -> Option<u32> {
    text.chars().try_fold(0_u32, |sum, digit| Some(sum * radix + digit.to_digit(radix)?))
}

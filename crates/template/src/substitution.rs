//! The syntax of `Fn::Sub` strings.

/// A stretch of a `Fn::Sub` string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Literal(&'a str),
    Variable(&'a str),
}

/// Splits a string at its variables. `${!x}` is the way to write a literal `${x}`.
pub(crate) fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("${") {
        if let Some(after) = rest.strip_prefix('!') {
            pieces.extend([Piece::Literal(before), Piece::Literal("${")]);
            text = after;
        } else if let Some((name, after)) = rest.split_once('}') {
            pieces.extend([Piece::Literal(before), Piece::Variable(name.trim())]);
            text = after;
        } else {
            break;
        }
    }
    pieces.push(Piece::Literal(text));
    pieces
}

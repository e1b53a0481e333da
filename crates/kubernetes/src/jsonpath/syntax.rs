//! The parsed form of a path.

use serde_json::Value;

/// Text, or one pair of braces. The list is flat because kubectl lets a range go without an end.
#[derive(Debug, Clone)]
pub(super) enum Piece {
    Text(String),
    Print(Vec<Step>),
    Range(Vec<Step>),
    End,
}

/// One stage of a selection, from a list of values to the next.
#[derive(Debug, Clone)]
pub(super) enum Step {
    Field(String),
    Wildcard,
    Descend,
    Slice(Slice),
    Union(Vec<Vec<Step>>),
    Exists(Vec<Step>),
    Compare(Vec<Step>, Operator, Vec<Step>),
    /// A quoted string, which appears once whatever came before it.
    Quoted(Value),
    /// A number or boolean, which stands in for each value that came before it.
    Constant(Value),
}

/// `[start:end:stride]`, or `[start]`. Negative positions count from the back.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slice {
    pub start: i64,
    pub end: SliceEnd,
    pub stride: i64,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum SliceEnd {
    AfterOne,
    Before(i64),
    Open,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

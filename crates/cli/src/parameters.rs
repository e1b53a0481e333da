//! Template parameters, as given on the command line.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use eks_cfn_template::Template;

/// Parses the value of a flag such as `--parameter`.
pub fn key_and_value(argument: &str) -> Result<(String, String), String> {
    let (name, value) = argument.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Refuses a name that no template declares. A misspelt one would leave the default in force, and
/// the verdict would be about another deployment than the one meant.
pub fn ensure_declared(
    flag: &str,
    given: &[(String, String)],
    templates: &[&Template],
) -> Result<()> {
    let declared: BTreeSet<&str> = templates
        .iter()
        .flat_map(|template| template.parameters.keys())
        .map(String::as_str)
        .collect();
    if let Some((name, _)) = given.iter().find(|(name, _)| !declared.contains(name.as_str())) {
        let names: Vec<&str> = declared.iter().copied().collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        bail!("{flag}: no parameter is called {name}; there are: {names}");
    }
    Ok(())
}

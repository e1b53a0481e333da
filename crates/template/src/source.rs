//! Finding a template in what the user has: a file, or a `cdk.out` folder.

use std::path::{Path, PathBuf};

use crate::{Assets, Error, Result, Template, limits, read_document};

/// A template and what is known of its surroundings.
#[derive(Clone, Debug)]
pub struct Source {
    /// The template itself.
    pub template: Template,
    /// The files that it may refer to.
    pub assets: Assets,
    /// The stack's name, which only a `cdk.out` folder tells.
    pub stack_name: Option<String>,
    /// The account, if the CDK app fixed one.
    pub account: Option<String>,
    /// The region, if the CDK app fixed one.
    pub region: Option<String>,
}

/// A stack as listed in a cloud assembly's manifest.
struct Listed {
    id: String,
    /// The construct path, which is what `cdk list` prints.
    label: String,
    name: String,
    environment: String,
    file: PathBuf,
}

impl Source {
    /// Opens a template file, saved `get-template` output or a `cdk.out` folder. `stack` chooses
    /// among a folder's stacks by name, id or construct path, and is not used for a file.
    pub fn open(path: &Path, stack: Option<&str>) -> Result<Self> {
        if !path.is_dir() {
            return Self::from_file(path);
        }
        let mut stacks = Vec::new();
        list_stacks(path, 0, &mut stacks)?;
        let chosen = choose(&stacks, stack).map_err(|why| Error::new(path.display(), why))?;
        let environment = chosen.environment.trim_start_matches("aws://");
        let (account, region) = environment.split_once('/').unwrap_or_default();
        let known = |part: &str| {
            (!part.is_empty() && !part.starts_with("unknown-")).then(|| part.to_owned())
        };
        Ok(Self {
            stack_name: Some(chosen.name.clone()),
            account: known(account),
            region: known(region),
            ..Self::from_file(&chosen.file)?
        })
    }

    fn from_file(path: &Path) -> Result<Self> {
        let template = Template::read(path)?;
        let assets = Assets::beside(path)?;
        Ok(Self { template, assets, stack_name: None, account: None, region: None })
    }
}

/// Lists the stacks of an assembly and of the stages within it.
fn list_stacks(folder: &Path, depth: usize, stacks: &mut Vec<Listed>) -> Result<()> {
    let path = folder.join("manifest.json");
    if !path.is_file() {
        let why = "this folder has no manifest.json; name a template file or a cdk.out folder";
        return Err(Error::new(folder.display(), why));
    }
    if depth > limits::STACK_DEPTH {
        let why = format!("stages are nested more than {} deep", limits::STACK_DEPTH);
        return Err(Error::new(path.display(), why));
    }
    let manifest = read_document(&path)?;
    for (id, artifact) in manifest["artifacts"].as_object().into_iter().flatten() {
        let properties = &artifact["properties"];
        if artifact["type"] == "cdk:cloud-assembly"
            && let Some(stage) = properties["directoryName"].as_str()
        {
            list_stacks(&folder.join(stage), depth + 1, stacks)?;
        } else if artifact["type"] == "aws:cloudformation:stack"
            && let Some(file) = properties["templateFile"].as_str()
        {
            stacks.push(Listed {
                id: id.clone(),
                label: artifact["displayName"].as_str().unwrap_or(id).to_owned(),
                name: properties["stackName"].as_str().unwrap_or(id).to_owned(),
                environment: artifact["environment"].as_str().unwrap_or_default().to_owned(),
                file: folder.join(file),
            });
        }
    }
    Ok(())
}

fn choose<'a>(
    stacks: &'a [Listed],
    wanted: Option<&str>,
) -> std::result::Result<&'a Listed, String> {
    let is_wanted = |stack: &Listed| {
        wanted.is_none_or(|name| stack.id == name || stack.label == name || stack.name == name)
    };
    let matching: Vec<&Listed> = stacks.iter().filter(|stack| is_wanted(stack)).collect();
    let labels = stacks.iter().map(|stack| stack.label.as_str()).collect::<Vec<_>>().join(", ");
    match (matching.as_slice(), wanted) {
        ([only], _) => Ok(*only),
        _ if stacks.is_empty() => Err("this folder holds no stack; run `cdk synth` first".into()),
        ([], Some(name)) => Err(format!("no stack is called {name}; there are: {labels}")),
        _ => Err(format!("there are several stacks; choose one with --stack: {labels}")),
    }
}

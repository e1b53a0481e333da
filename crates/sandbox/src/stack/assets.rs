//! Puts a CDK app's charts and manifests in simulated S3, where the handler looks for them.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use anyhow::{Context, Result};
use eks_cfn_template::{Asset, Assets};
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::aws::Aws;

/// The bucket and key of the file that a resource's properties name, if they name one.
pub(super) fn location(properties: &Value) -> Option<(&str, &str)> {
    let url = properties["ChartAssetURL"].as_str().or(properties["ManifestUrl"].as_str())?;
    url.strip_prefix("s3://")?.split_once('/')
}

/// Uploads the asset that the properties name, if it is one of `assets`. Says whether it was.
pub(super) fn upload(aws: &Aws, assets: &Assets, properties: &Value) -> Result<bool> {
    if let Some((bucket, key)) = location(properties)
        && let Some(asset) = assets.find(key)
    {
        let content = content(asset)
            .with_context(|| format!("cannot read the asset {}", asset.path.display()))?;
        aws.put_object(bucket, key, content);
        return Ok(true);
    }
    Ok(false)
}

fn content(asset: &Asset) -> Result<Vec<u8>> {
    if !asset.zipped {
        return Ok(fs::read(&asset.path)?);
    }
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    add_folder(&mut archive, &asset.path, "")?;
    Ok(archive.finish()?.into_inner())
}

fn add_folder(archive: &mut ZipWriter<Cursor<Vec<u8>>>, folder: &Path, prefix: &str) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        // A link to a folder is not followed, since it could lead in a circle.
        if entry.file_type()?.is_dir() {
            add_folder(archive, &entry.path(), &format!("{name}/"))?;
        } else if entry.path().is_file() {
            let options =
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            archive.start_file(name, options)?;
            archive.write_all(&fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

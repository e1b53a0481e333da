//! Reads the objects behind `ManifestUrl`.

use eks_cfn_provider::{Context, Error, Result};

use super::spec::{Manifest, Reader};
use crate::claims::Claim;
use crate::document;
use crate::s3::Location;

pub async fn fetch(
    cx: &Context,
    url: &Location,
    me: &Claim,
    prune_label: Option<&str>,
) -> Result<Manifest> {
    let bytes = url.download(cx, document::MAX_BYTES as u64, || Ok(Vec::new())).await?;
    let documents = document::parse(&bytes)
        .map_err(|why| Error::new(format!("ManifestUrl {url} cannot be read: {why}.")))?;
    drop(bytes);
    let (manifest, problems) = Reader::new(&me.key(), prune_label, true).read(documents);
    problems
        .first()
        .map_or(Ok(manifest), |flaw| Err(Error::new(format!("ManifestUrl {url} {}", flaw.why))))
}

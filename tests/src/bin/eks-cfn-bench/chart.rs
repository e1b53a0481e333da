//! The small chart: one ConfigMap, named after the release.

use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use anyhow::Result;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// Its key in S3.
pub const KEY: &str = "chart.zip";

const TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  word: {{ .Values.word }}
";

const FILES: [(&str, &str); 3] = [
    ("Chart.yaml", "apiVersion: v2\nname: small\nversion: 1.0.0\n"),
    ("values.yaml", "word: unset\n"),
    ("templates/configmap.yaml", TEMPLATE),
];

/// The chart as a CDK asset. Any `padding` adds a file of that many zeros.
pub fn zipped(padding: u64) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in FILES {
        archive.start_file(name, options)?;
        archive.write_all(content.as_bytes())?;
    }
    if padding > 0 {
        archive.start_file("padding", options)?;
        io::copy(&mut io::repeat(0).take(padding), &mut archive)?;
    }
    Ok(archive.finish()?.into_inner())
}

/// Writes the chart as a folder.
pub fn write(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("templates"))?;
    for (name, content) in FILES {
        fs::write(folder.join(name), content)?;
    }
    Ok(())
}

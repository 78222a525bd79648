//! Turns a built image into a microVM's files, inside a container of that image.

use std::path::Path;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Name;
use super::stored::{Record, Stored};
use crate::common::{store, wire};
use crate::host::cell::Unready;
use crate::host::cell::container::{
    Engine, Inspected, {self},
};

const SCRIPT: &str = include_str!("../../../../sandbox-images/export-disk");
const SECONDS: u64 = 3600;

/// The files take their space in `folder`.
pub async fn export(engine: &Engine, name: &Name, image: &Inspected, folder: &Path) -> Result<(), Unready> {
    let settings = container::attached(&image.digest, ["sh", "-c", SCRIPT].map(String::from).to_vec(), SECONDS);
    let mut stream = container::run(engine, settings, async |_| Ok(())).await?;
    let mut output = BufReader::with_capacity(wire::CHUNK, &mut stream.reader);
    let mut next = async || receive(&mut output, folder).await;
    let files = async { std::io::Result::Ok([next().await?, next().await?, next().await?]) }.await;
    let words = stream.end().await.printable();
    let files = files.map_err(|error| Unready::new(format!("cannot make the microVM's disk: {error} {words}")))?;
    Stored::keep(name, &Record::new(image.digest.clone(), image.variables.clone()), files)
}

/// A line with a size, then that many bytes.
async fn receive(from: &mut (impl AsyncBufRead + Unpin), folder: &Path) -> std::io::Result<std::fs::File> {
    let mut line = String::new();
    from.take(32).read_line(&mut line).await?;
    let size: u64 = line.trim().parse().map_err(|_| std::io::ErrorKind::UnexpectedEof)?;
    let mut file = tokio::fs::File::from_std(store::draft(folder)?);
    if tokio::io::copy_buf(&mut from.take(size), &mut file).await? != size {
        return Err(std::io::ErrorKind::UnexpectedEof.into());
    }
    file.flush().await?;
    Ok(file.into_std().await)
}

//! Reaches the operator's ssh remote with the operator's own `ssh`, and dresses git's answers as
//! HTTP for the intake cell. The key never leaves the host, and the host parses no git object.

use std::process::Stdio;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::answer::Body;
use super::download::{
    Downloader, {self},
};
use crate::common::domain::{SshLogin, printable};
use crate::host::net;

const MAX_REFERENCES_BYTES: usize = 256 << 20;
const MAX_COMPLAINT: u64 = 2048;

/// Lists the references, or answers one request for a pack. A first clone needs no more than that.
pub async fn upload_pack(downloader: &Downloader, login: &SshLogin, wants: Option<&[u8]>) -> Result<Body, net::Error> {
    let mut child =
        command(login).spawn().map_err(|error| net::Error::Refused(format!("cannot start ssh: {error}")))?;
    let (Some(mut input), Some(mut output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(net::refused("cannot talk to ssh"));
    };
    let Ok(references) = references(&mut output).await else {
        drop(input);
        let mut complaint = Vec::new();
        errors.take(MAX_COMPLAINT).read_to_end(&mut complaint).await?;
        let complaint =
            printable(&String::from_utf8_lossy(&complaint).split_whitespace().collect::<Vec<_>>().join(" "));
        return Err(net::Error::Refused(format!("ssh failed ({complaint}); check your key, or give the https URL")));
    };
    input.write_all(wants.unwrap_or(b"0000")).await?;
    drop(input);
    if wants.is_none() {
        return Ok(Body::Bytes([b"001e# service=git-upload-pack\n0000", &references[..]].concat()));
    }
    let (mut file, mut buffer) = (tokio::fs::File::from_std(downloader.draft()?), vec![0; 1 << 16]);
    while let read @ 1.. = output.read(&mut buffer).await? {
        downloader.spend(read as u64)?;
        file.write_all(&buffer[..read]).await?;
    }
    file.flush().await?;
    Ok(download::body(file.into_std().await)?)
}

#[expect(clippy::disallowed_types, reason = "the operator's ssh, with the operator's own address")]
fn command(login: &SshLogin) -> tokio::process::Command {
    // As in git, GIT_SSH_COMMAND is a shell command. The address goes in as arguments, never as its text.
    let ssh = std::env::var("GIT_SSH_COMMAND").unwrap_or_else(|_| "ssh".into());
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", &format!("exec {ssh} \"$@\""), "ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"]);
    command.args(login.port.iter().flat_map(|port| ["-p".into(), port.to_string()]));
    command.arg(login.destination()).arg(format!("git-upload-pack '{}'", login.path.replace('\'', r"'\''")));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// The packet lines up to and with the first flush.
async fn references(from: &mut (impl AsyncRead + Unpin)) -> std::io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    while lines.len() < MAX_REFERENCES_BYTES {
        let mut digits = [0; 4];
        from.read_exact(&mut digits).await?;
        lines.extend(digits);
        let start = lines.len();
        match packet_length(digits) {
            Some(0) => return Ok(lines),
            Some(length @ 4..) => lines.resize(start + length - 4, 0),
            _ => break,
        }
        from.read_exact(&mut lines[start..]).await?;
    }
    Err(std::io::ErrorKind::InvalidData.into())
}

/// The length of a packet line, which counts these four digits.
pub fn packet_length(digits: [u8; 4]) -> Option<usize> {
    usize::from_str_radix(std::str::from_utf8(&digits).ok()?, 16).ok()
}

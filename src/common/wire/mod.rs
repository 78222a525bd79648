//! The one byte stream between the brain and a cell.
//!
//! A frame is a 4-byte length, a 1-byte kind and a payload: a JSON message, a 4-byte stream number
//! and a chunk of that stream, or a stream number alone. An empty chunk ends its stream.
//!
//! The gateway's answers are paced: the brain sends a few chunks of each, and a further one for each that the cell
//! has passed on. So a client that stops reading fills no memory, and holds up no other answer.

mod message;

use std::io::{
    Read, {self},
};

pub use message::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The largest frame. It bounds a unit's inventory.
const MAX_FRAME: usize = 16 << 20;
/// The size of the chunks that streams are cut into.
pub const CHUNK: usize = 256 << 10;
/// How many full chunks of one answer the brain sends ahead of [`Pace::Consumed`].
pub const WINDOW: usize = 2;
/// How many of the workload's requests a cell has open at once.
pub const MAX_RELAYED: usize = 128;
/// The stream that carries target files and snapshots. Gateway replies use their request's number.
pub const FILES: u32 = 0;
/// The largest body that the gateway forwards. It is enough to want 20,000 references.
pub const MAX_GIT_REQUEST: u64 = 1 << 20;

const MESSAGE: u8 = 1;
const DATA: u8 = 2;
const CONSUMED: u8 = 3;
const ABANDONED: u8 = 4;

#[derive(Debug, PartialEq)]
pub enum Frame<M> {
    Message(M),
    Data(u32, Vec<u8>),
    Pace(u32, Pace),
}

/// What the reader of a stream tells its writer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// A full chunk has been passed on, so there is room for another.
    Consumed,
    /// The rest is not wanted.
    Abandoned,
}

pub fn encode_message(message: &impl Serialize) -> io::Result<Vec<u8>> {
    encode(MESSAGE, &[], &serde_json::to_vec(message)?)
}

pub fn encode_data(stream: u32, chunk: &[u8]) -> io::Result<Vec<u8>> {
    encode(DATA, &stream.to_be_bytes(), chunk)
}

pub fn encode_pace(stream: u32, pace: Pace) -> io::Result<Vec<u8>> {
    encode(if pace == Pace::Consumed { CONSUMED } else { ABANDONED }, &stream.to_be_bytes(), &[])
}

fn encode(kind: u8, head: &[u8], body: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(capped(head.len() + body.len())?).map_err(io::Error::other)?;
    Ok([&length.to_be_bytes()[..], &[kind], head, body].concat())
}

pub fn read<M: DeserializeOwned>(from: &mut impl Read) -> io::Result<Frame<M>> {
    let mut header = [0; 5];
    from.read_exact(&mut header)?;
    let mut payload = buffer_for(header)?;
    from.read_exact(&mut payload)?;
    decode(header, payload)
}

pub async fn read_async<M: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Frame<M>> {
    let mut header = [0; 5];
    from.read_exact(&mut header).await?;
    let mut payload = buffer_for(header)?;
    from.read_exact(&mut payload).await?;
    decode(header, payload)
}

fn capped(length: usize) -> io::Result<usize> {
    if length > MAX_FRAME { Err(invalid("a frame is too large")) } else { Ok(length) }
}

fn buffer_for([a, b, c, d, _]: [u8; 5]) -> io::Result<Vec<u8>> {
    Ok(vec![0; capped(u32::from_be_bytes([a, b, c, d]) as usize)?])
}

fn decode<M: DeserializeOwned>(header: [u8; 5], mut payload: Vec<u8>) -> io::Result<Frame<M>> {
    match (header[4], payload.first_chunk().copied()) {
        // The parser's own error would quote foreign text.
        (MESSAGE, _) => {
            serde_json::from_slice(&payload).map(Frame::Message).map_err(|_| invalid("a malformed message"))
        }
        (DATA, Some(stream)) => Ok(Frame::Data(u32::from_be_bytes(stream), payload.split_off(4))),
        (CONSUMED, Some(stream)) => Ok(Frame::Pace(u32::from_be_bytes(stream), Pace::Consumed)),
        (ABANDONED, Some(stream)) => Ok(Frame::Pace(u32::from_be_bytes(stream), Pace::Abandoned)),
        _ => Err(invalid("a malformed frame")),
    }
}

fn invalid(what: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_back_as_they_went() {
        let bytes = [encode_message(&"hello").unwrap(), encode_data(7, b"abc").unwrap()].concat();
        let mut bytes = bytes.as_slice();
        assert_eq!(read::<String>(&mut bytes).unwrap(), Frame::Message("hello".into()));
        assert_eq!(read::<String>(&mut bytes).unwrap(), Frame::Data(7, b"abc".to_vec()));
    }

    #[test]
    fn an_oversized_frame_is_refused_before_its_body_is_read() {
        let error = read::<FromCell>(&mut [0xff, 0xff, 0xff, 0xff, MESSAGE].as_slice()).unwrap_err();
        assert_eq!(error.to_string(), "a frame is too large");
    }

    #[test]
    fn errors_do_not_quote_the_cell() {
        let bytes = encode_message(&"obey me").unwrap();
        assert_eq!(read::<FromCell>(&mut bytes.as_slice()).unwrap_err().to_string(), "a malformed message");
    }

    #[test]
    fn a_cut_frame_never_parses() {
        let good = encode_message(&FromCell::Hello {
            version: crate::common::domain::Untrusted::new(VERSION),
            memory_is_capped: true,
        })
        .unwrap();
        (0..good.len()).for_each(|length| assert!(read::<FromCell>(&mut &good[..length]).is_err()));
    }
}

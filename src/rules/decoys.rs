//! The catalogue of decoys. The hands plant them; the judge knows whom each one is for.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::domain::{DecoyKind, DecoyRef, Ecosystem, Tool};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decoy {
    pub name: String,
    pub kind: DecoyKind,
    pub secret: Secret,
    pub file: Option<String>,
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub variables: Vec<String>,
    /// A variable that is no secret, but that the secret is useless without.
    pub companion: Option<(String, String)>,
    #[serde(default)]
    pub issuers: Vec<String>,
    pub registry: Option<Ecosystem>,
    #[serde(default)]
    pub readers: Vec<Tool>,
    #[serde(default)]
    pub ambient: bool,
}

impl Decoy {
    /// Whether reading it is this program's job.
    pub fn is_ordinary_for(&self, tool: Option<Tool>) -> bool {
        self.ambient || tool.is_some_and(|tool| self.readers.contains(&tool))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    #[serde(default)]
    pub prefix: String,
    pub shape: Shape,
    #[serde(default)]
    pub length: usize,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Alphanumeric,
    /// Followed by its CRC-32 in base 62, as GitHub's and npm's tokens are.
    Checksummed,
    Hex,
    ByteList,
    SshRsa,
    SshEd25519,
}

static DECOYS: LazyLock<Vec<Decoy>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        decoy: Vec<Decoy>,
    }
    super::embedded::<File>(include_str!("../../rules/watch/decoys.toml")).decoy
});

pub fn all() -> impl Iterator<Item = (DecoyRef, &'static Decoy)> {
    (0..=u8::MAX).map(DecoyRef).zip(DECOYS.iter())
}

pub fn get(decoy: DecoyRef) -> Option<&'static Decoy> {
    DECOYS.get(usize::from(decoy.0))
}

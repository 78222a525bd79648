//! The catalogue of decoys. The hands plant them; the judge knows whom each one is for.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::common::domain::{DecoyKind, DecoyRef, Ecosystem, Host, Tool};

#[derive(Clone, Debug, Deserialize)]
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
    /// Its place in the stand-in for a page.
    pub page: Option<String>,
    pub given_as: Option<GivenAs>,
    copies: Option<usize>,
    /// A variable that is no secret, but that the secret is useless without.
    pub companion: Option<(String, String)>,
    #[serde(default)]
    pub issuers: Vec<String>,
    #[serde(default)]
    tenants: Vec<String>,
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

    /// Whether the service that the decoy claims to be for takes such a secret at this host.
    pub fn is_issued_by(&self, host: &Host) -> bool {
        self.issuers.iter().any(|pattern| fits(pattern, host))
    }

    /// Whether this is one of the names that the service gives to its customers' own servers.
    pub fn is_for_tenant(&self, host: &Host) -> bool {
        self.tenants.iter().any(|pattern| fits(pattern, host))
    }
}

/// In a pattern, `*` stands for any one label and `{region}` for a region of AWS. With `*` in a region's place, a
/// storage bucket named `sts` would pass for the sign-in service.
fn fits(pattern: &str, host: &Host) -> bool {
    static REGION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^[a-z]{2,4}(-[a-z]+)+-[0-9]+$").expect("the tests use the pattern"));
    let (wanted, labels) = (pattern.split('.'), host.as_str().split('.'));
    wanted.clone().count() == labels.clone().count()
        && wanted.zip(labels).all(|(wanted, label)| match wanted {
            "*" => true,
            "{region}" => REGION.is_match(label),
            _ => wanted == label,
        })
}

/// A decoy's place in what starts a plug-in.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GivenAs {
    JobToken,
    RuntimeToken,
    IdentityRequest,
    JobSecret,
    EditorSession,
    Clipboard,
    WorkspaceFile,
    /// A key that a plug-in asks for by name.
    OwnKey,
}

#[derive(Clone, Debug, Deserialize)]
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
    let listed = super::embedded::<File>(include_str!("../../../rules/watch/decoys.toml")).decoy;
    listed.into_iter().flat_map(|decoy| vec![decoy.clone(); decoy.copies.unwrap_or(1)]).collect()
});

pub fn all() -> impl Iterator<Item = (DecoyRef, &'static Decoy)> {
    (0..=u8::MAX).map(DecoyRef).zip(DECOYS.iter())
}

pub fn get(decoy: DecoyRef) -> Option<&'static Decoy> {
    DECOYS.get(usize::from(decoy.0))
}

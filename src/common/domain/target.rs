//! What the operator asked to have reviewed.

use std::path::{Path, PathBuf};

use purl::GenericPurl;
use url::Url;

use super::{Ecosystem, Error, PackageId, PackageName, Version, printable};
use crate::common::ecosystem::github::Reference;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// A folder as it stands, in or out of git.
    Folder(PathBuf),
    /// A `file://` URL: only what is committed.
    LocalRepository(PathBuf),
    Remote(Remote),
    /// A tar or zip file, such as a crate or a wheel.
    Archive(PathBuf),
    /// Without a version, the registry's latest, or an Action's default branch.
    Package(PackageId),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remote {
    /// The URL may hold the operator's credential.
    Http(Url),
    Ssh(SshLogin),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SshLogin {
    user: Option<String>,
    host: String,
    pub port: Option<u16>,
    pub path: String,
}

impl SshLogin {
    pub fn destination(&self) -> String {
        self.user.as_ref().map_or(self.host.clone(), |user| format!("{user}@{}", self.host))
    }
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.starts_with("pkg:") {
            let usage = |why| Error::usage(format!("cannot read this package URL: {why}, as in pkg:npm/NAME@VERSION"));
            return parse_package(text, &target_ecosystems()).map(Self::Package).map_err(usage);
        }
        if let Some(path) = text.starts_with("file://").then(|| Url::parse(text).ok()?.to_file_path().ok()) {
            let error = || Error::usage(format!("{} is not a local, absolute file URL", printable(text)));
            return path.map(Self::LocalRepository).ok_or_else(error);
        }
        if let Some(remote) = Remote::parse(text) {
            return Ok(Self::Remote(remote));
        }
        match text.split_once("://") {
            // Only the scheme is echoed, because the rest may hold a credential.
            Some((scheme, _)) => Err(Error::usage(format!(
                "cannot read this {}:// target; give a folder, an archive, a package URL, or a well-formed https, ssh or file URL",
                printable(scheme)
            ))),
            None => Ok(Self::Folder(text.into())),
        }
    }

    /// The repository and the number, if this is the address of a pull request or of one of its pages.
    pub fn pull_request(&self) -> Option<(Self, u64)> {
        let Self::Remote(Remote::Http(url)) = self else { return None };
        let [owner, name, "pull", number, ..] = url.path_segments()?.collect::<Vec<_>>()[..] else { return None };
        let repository = url.join(&format!("/{owner}/{name}")).ok()?;
        Some((Self::Remote(Remote::Http(repository)), number.parse().ok()?))
    }

    /// The folder or the address, without credentials.
    pub fn name(&self) -> String {
        match self {
            Self::Folder(path) | Self::Archive(path) => path.to_string_lossy().into_owned(),
            Self::Package(package) => package.purl(),
            Self::LocalRepository(path) => format!("file://{}", path.display()),
            Self::Remote(remote) => remote.name(),
        }
    }

    /// Where it lies on this machine.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(path) | Self::LocalRepository(path) => Some(path),
            Self::Remote(_) | Self::Archive(_) | Self::Package(_) => None,
        }
    }
}

/// Why a package URL cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PurlError {
    #[error("it can have no qualifier or subpath")]
    Qualified,
    #[error("it needs a type and a name")]
    Malformed(#[source] purl::ParseError),
    #[error("its type must be {0}")]
    Type(String),
    #[error("its version must be an exact one")]
    Version,
    #[error("its version must be a tag, a branch or a commit")]
    Revision,
    #[error("its name is not valid")]
    Name,
}

fn target_ecosystems() -> Vec<Ecosystem> {
    let serves_targets =
        |ecosystem: &Ecosystem| ecosystem.facts().registry.as_ref().is_some_and(|it| it.serves_targets);
    Ecosystem::all().filter(serves_targets).chain([Ecosystem::Github]).collect()
}

fn purl_types(ecosystems: &[Ecosystem]) -> String {
    let mut types: Vec<&str> = ecosystems.iter().map(|ecosystem| ecosystem.facts().purl_type).collect();
    let last = types.pop().unwrap_or_default();
    format!("{} or {last}", types.join(", "))
}

/// `text` follows the type. An Action's whole repository is reviewed, so a folder in it changes nothing.
fn action(text: &str) -> Result<PackageId, PurlError> {
    let text = percent_encoding::percent_decode_str(text.split('#').next().unwrap_or(text)).decode_utf8_lossy();
    let (name, revision) = text.split_once('@').unwrap_or((&text, ""));
    let package = Reference::parse(&format!("{name}@{revision}")).ok_or(PurlError::Name)?.package;
    if package.version.is_none() && text.contains('@') { Err(PurlError::Revision) } else { Ok(package) }
}

pub(super) fn parse_package(text: &str, ecosystems: &[Ecosystem]) -> Result<PackageId, PurlError> {
    // The second type is not a registered one, but GitHub's own bills of materials use it.
    if let Some(rest) = text.strip_prefix("pkg:github/").or(text.strip_prefix("pkg:githubactions/")) {
        return action(rest);
    }
    if text.contains(['?', '#']) {
        return Err(PurlError::Qualified);
    }
    // People write a scope's `@` plainly, which the specification does not allow.
    let purl: GenericPurl<String> = text.replace("/@", "/%40").parse().map_err(PurlError::Malformed)?;
    let is_its_type = |ecosystem: &Ecosystem| ecosystem.facts().purl_type == purl.package_type();
    let ecosystem =
        ecosystems.iter().copied().find(is_its_type).ok_or_else(|| PurlError::Type(purl_types(ecosystems)))?;
    let version = match purl.version() {
        // The parser takes an empty version for none.
        None if text.ends_with('@') => return Err(PurlError::Version),
        None | Some("latest") => None,
        Some(version) => Some(Version::parse(version).ok_or(PurlError::Version)?),
    };
    let name = match purl.namespace() {
        // An ecosystem's grammar has one of these between a namespace and a name.
        Some(namespace) => {
            ['/', ':'].iter().find_map(|mark| PackageName::of(ecosystem, &format!("{namespace}{mark}{}", purl.name())))
        }
        None => PackageName::of(ecosystem, purl.name()),
    };
    Ok(PackageId { ecosystem, name: name.ok_or(PurlError::Name)?, version })
}

impl Remote {
    /// Reads `https://`, `http://`, `ssh://` and `user@host:path`.
    pub fn parse(text: &str) -> Option<Self> {
        if text.starts_with("https://") || text.starts_with("http://") {
            return Url::parse(text).ok().map(Self::Http);
        }
        let (user, host, port, path) = if text.starts_with("ssh://") {
            let url = Url::parse(text).ok()?;
            let path = percent_encoding::percent_decode_str(url.path()).decode_utf8().ok()?;
            let path = path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(&path).to_owned();
            (url.username().to_owned(), url.host_str()?.trim_matches(['[', ']']).to_owned(), url.port(), path)
        } else {
            let (login, path) = text.split_once(':').filter(|(_, path)| !path.starts_with("//"))?;
            if login.contains('/') {
                return None;
            }
            let (user, host) = login.split_once('@')?;
            (user.to_owned(), host.to_owned(), None, path.to_owned())
        };
        // A leading dash would make any of these an option of ssh or git-upload-pack.
        let plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        let dashed = [&user, &host, &path].iter().any(|word| word.starts_with('-'));
        (plain(&user) && plain(&host) && !dashed && !host.is_empty() && !path.is_empty())
            .then(|| Self::Ssh(SshLogin { user: Some(user).filter(|user| !user.is_empty()), host, port, path }))
    }

    /// The address for an anonymous fetch, which is also safe to show.
    pub fn anonymous(&self) -> Option<Url> {
        match self {
            Self::Http(url) => Url::parse(&format!("{}{}", url.origin().ascii_serialization(), url.path())).ok(),
            Self::Ssh(SshLogin { host, path, .. }) => {
                Url::parse(&format!("https://{host}/{}", path.trim_start_matches('/'))).ok()
            }
        }
    }

    /// The address as the operator gave it, without credentials.
    pub fn name(&self) -> String {
        match self {
            Self::Http(_) => self.anonymous().map(String::from).unwrap_or_default(),
            Self::Ssh(login) => format!("{}:{}", login.destination(), login.path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_target_is_told_apart() {
        assert_eq!(Target::parse("a/b@c:d").unwrap(), Target::Folder("a/b@c:d".into()));
        assert_eq!(Target::parse("file:///srv/a%20b").unwrap(), Target::LocalRepository("/srv/a b".into()));
        let ssh = |port, path: &str| {
            Remote::Ssh(SshLogin { user: Some("git".into()), host: "h.test".into(), port, path: path.into() })
        };
        assert_eq!(Remote::parse("git@h.test:o/r.git"), Some(ssh(None, "o/r.git")));
        assert_eq!(Remote::parse("ssh://git@h.test:2222/o/r"), Some(ssh(Some(2222), "/o/r")));
        assert_eq!(Remote::parse("ssh://git@h.test/~/r"), Some(ssh(None, "~/r")));
    }

    #[test]
    fn options_cannot_pose_as_ssh_addresses() {
        for text in ["-oProxyCommand=x@h.test:r", "git@-oProxyCommand:r", "git@h.test:--help", "ssh://-x/r"] {
            assert_eq!(Remote::parse(text), None, "{text}");
        }
    }

    #[test]
    fn credentials_are_never_shown() {
        assert_eq!(Remote::parse("https://me:hunter2@h.test/r?token=x").unwrap().name(), "https://h.test/r");
        assert!(!Target::parse("ftp://me:hunter2@h.test/r").unwrap_err().to_string().contains("hunter2"));
    }
}

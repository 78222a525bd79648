//! Where a published package says that its source is.

use url::Url;

use super::places::below;
use super::{Document, python, split};
use crate::domain::{Ecosystem, PackageId, Remote};

/// What a project's links are called when they lead to its source, the surest first.
const SOURCE_LABELS: [&str; 6] = ["source", "repository", "code", "github", "gitlab", "home"];
/// Parts of a forge's address at which the repository's own path has ended.
const PAGES: [&str; 7] = ["/tree/", "/blob/", "/-/", "/src/", "/issues", "/releases", "/tags"];

pub struct Home {
    pub repository: Url,
}

impl Home {
    /// The file of an unpacked package that describes it.
    pub fn manifest(ecosystem: Ecosystem, files: &[String]) -> Option<&str> {
        let describes = |path: &&String| match (ecosystem, split(path)) {
            (Ecosystem::Cargo, ("", "Cargo.toml")) | (Ecosystem::Npm, ("", "package.json")) => true,
            (Ecosystem::Pypi, ("", "PKG-INFO")) => true,
            (Ecosystem::Pypi, (folder, "METADATA")) => folder.ends_with(".dist-info") && !folder.contains('/'),
            _ => false,
        };
        files.iter().find(describes).map(String::as_str)
    }

    pub fn read(ecosystem: Ecosystem, manifest: &Document) -> Option<Self> {
        let address = match ecosystem {
            Ecosystem::Cargo => manifest.tree().ok()?["package"]["repository"].text().to_owned(),
            Ecosystem::Npm => {
                let repository = &manifest.tree().ok()?["repository"];
                with_forge(if repository.has("url") { &repository["url"] } else { repository }.text())
            }
            Ecosystem::Pypi => python_source(&manifest.text)?,
            Ecosystem::Go | Ecosystem::C => return None,
        };
        let address = address.trim_start_matches("git+").replacen("git://", "https://", 1);
        let mut repository = Remote::parse(&address)?.anonymous()?;
        // The first two parts are the owner and the name, whatever they are called.
        let path = repository.path().to_owned();
        let named = path.match_indices('/').nth(2).map_or(path.len(), |(at, _)| at);
        let end = PAGES.iter().filter_map(|page| path[named..].find(page)).min().map_or(path.len(), |at| named + at);
        repository.set_path(path[..end].trim_end_matches('/'));
        Some(Self { repository })
    }

    /// Which of a repository's tags is that of a release. One that names the package wins.
    pub fn tag_of<'a>(package: &PackageId, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let plain = |text: &str| python::normalize(&text.replace(['@', '/'], "-"));
        let (name, version) = (plain(package.name.as_str()), plain(package.version.as_ref()?.as_str()));
        let short = plain(split(package.name.as_str()).1);
        let rank = |tag: &'a str| {
            let spelled = plain(tag);
            let head = spelled.strip_suffix(&version)?;
            let head = head.strip_suffix('v').filter(|rest| rest.is_empty() || rest.ends_with('-')).unwrap_or(head);
            let heads = [&format!("{name}-"), &format!("{short}-"), "", "release-", "rel-", "version-"];
            Some((heads.iter().position(|known| *known == head)?, tag))
        };
        tags.filter_map(|tag| rank(below(tag, "refs/tags")?)).min().map(|(_, tag)| tag)
    }
}

/// npm lets a repository on a large forge go by a short name.
fn with_forge(address: &str) -> String {
    match address.split_once(':') {
        Some(("github", path)) => format!("https://github.com/{path}"),
        Some(("gitlab", path)) => format!("https://gitlab.com/{path}"),
        Some(("bitbucket", path)) => format!("https://bitbucket.org/{path}"),
        None if address.matches('/').count() == 1 => format!("https://github.com/{address}"),
        _ => address.to_owned(),
    }
}

fn python_source(metadata: &str) -> Option<String> {
    let links = python::metadata_field(metadata, "Project-URL").filter_map(|link| link.split_once(','));
    let links: Vec<_> = links.chain(python::metadata_field(metadata, "Home-page").map(|url| ("home", url))).collect();
    let labelled = |word: &&str| links.iter().find(|(label, _)| label.to_ascii_lowercase().contains(word));
    SOURCE_LABELS.iter().find_map(labelled).map(|(_, url)| url.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_repository_is_read_from_each_kind_of_manifest() {
        let cases = [
            (Ecosystem::Cargo, "Cargo.toml", "[package]\nrepository = 'https://git.test/a/tree/tree/main/sub'"),
            (Ecosystem::Npm, "package.json", r#"{"repository": {"url": "git+ssh://git@git.test/a/tree"}}"#),
            (
                Ecosystem::Pypi,
                "PKG-INFO",
                "Home-page: https://a.test\nProject-URL: Source Code, https://git.test/a/tree/\n",
            ),
        ];
        for (ecosystem, path, text) in cases {
            let home = Home::read(ecosystem, &Document::sample(path, text)).unwrap();
            assert_eq!(home.repository.as_str(), "https://git.test/a/tree", "{path}");
        }
    }

    #[test]
    fn a_release_has_the_tag_that_names_it_best() {
        let package = PackageId::lossy(Ecosystem::Npm, "@corp/dev", "1.2.3");
        let tag = |tags: &[&str]| {
            let tags: Vec<_> = tags.iter().map(|tag| format!("refs/tags/{tag}")).collect();
            Home::tag_of(&package, tags.iter().map(String::as_str)).map(String::from)
        };
        assert_eq!(tag(&["v1.2.3", "@corp/dev@1.2.3", "other@1.2.3"]).unwrap(), "@corp/dev@1.2.3");
        assert_eq!(tag(&["dev-v1.2.3", "1.2.3"]).unwrap(), "dev-v1.2.3");
        assert_eq!(tag(&["v1.2.3", "v1.2.3^{}"]).unwrap(), "v1.2.3");
        assert_eq!(tag(&["v11.2.3", "v0.1.2.3", "other-1.2.3", "v1.2.3-rc1"]), None);
    }
}

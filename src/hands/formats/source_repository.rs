//! Where a published package says that its source is.

use url::Url;

use super::python;
use crate::common::domain::{Ecosystem, PackageId, Remote};
use crate::common::ecosystem::places::below;
use crate::common::ecosystem::{Document, split};

/// Parts of a forge's address at which the repository's own path has ended.
const PAGES: [&str; 7] = ["/tree/", "/blob/", "/-/", "/src/", "/issues", "/releases", "/tags"];

pub struct SourceRepository {
    pub repository: Url,
}

impl SourceRepository {
    /// The file of an unpacked package that describes it.
    pub fn manifest(ecosystem: Ecosystem, files: &[String]) -> Option<&str> {
        files.iter().map(String::as_str).find(|path| super::of(ecosystem).is_published_manifest(path))
    }

    pub fn read(ecosystem: Ecosystem, manifest: &Document) -> Option<Self> {
        let address = super::of(ecosystem).source_address(manifest)?;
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
            let home = SourceRepository::read(ecosystem, &Document::sample(path, text)).unwrap();
            assert_eq!(home.repository.as_str(), "https://git.test/a/tree", "{path}");
        }
    }

    #[test]
    fn a_release_has_the_tag_that_names_it_best() {
        let package = PackageId::lossy(Ecosystem::Npm, "@corp/dev", "1.2.3");
        let tag = |tags: &[&str]| {
            let tags: Vec<_> = tags.iter().map(|tag| format!("refs/tags/{tag}")).collect();
            SourceRepository::tag_of(&package, tags.iter().map(String::as_str)).map(String::from)
        };
        assert_eq!(tag(&["v1.2.3", "@corp/dev@1.2.3", "other@1.2.3"]).unwrap(), "@corp/dev@1.2.3");
        assert_eq!(tag(&["dev-v1.2.3", "1.2.3"]).unwrap(), "dev-v1.2.3");
        assert_eq!(tag(&["v1.2.3", "v1.2.3^{}"]).unwrap(), "v1.2.3");
        assert_eq!(tag(&["v11.2.3", "v0.1.2.3", "other-1.2.3", "v1.2.3-rc1"]), None);
    }
}

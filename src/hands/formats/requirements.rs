//! Requirements files, split the way pip splits them. pip itself reads a file first; this reading
//! finds each package's line, and lets the rest be fetched when one of them fails.

use pep440_rs::VersionSpecifiers;
use pep508_rs::{Requirement, VersionOrUrl};
use url::Url;

use super::python;
use crate::common::domain::{Ecosystem, PackageId};
use crate::common::ecosystem::Document;

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// A package, URL or path, without `-e`, and apart from its hashes.
    Requirement { text: String, hashes: Vec<String> },
    /// `-r FILE`
    Include(String),
    /// `-c FILE`
    Constraints(String),
    /// Any other option, which holds for the whole file.
    Setting(String),
}

/// Each logical line, with the offset at which it starts.
pub fn parse(file: &Document) -> Vec<(usize, Line)> {
    let mut joined: Vec<(usize, String)> = Vec::new();
    let mut continued = false;
    for (offset, line) in file.lines() {
        let is_comment = line.trim_start().starts_with('#');
        let piece = if is_comment { "" } else { line.trim_end_matches('\\') };
        match joined.last_mut() {
            Some((_, text)) if continued => text.push_str(piece),
            _ => joined.push((offset, piece.to_owned())),
        }
        continued = !is_comment && line.ends_with('\\');
    }
    joined.into_iter().filter_map(|(offset, text)| Some((offset, classify(without_comment(&text))?))).collect()
}

fn without_comment(line: &str) -> &str {
    let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    line[..comment.map_or(line.len(), |(at, _)| at)].trim()
}

fn classify(line: &str) -> Option<Line> {
    let value_of = |short: &str, long: &str| {
        let value = line.strip_prefix(long).map(|rest| rest.trim_start_matches('=')).or(line.strip_prefix(short))?;
        Some(value.trim().trim_matches(['"', '\'']).to_owned())
    };
    if let Some(file) = value_of("-r", "--requirement") {
        return Some(Line::Include(file));
    }
    if let Some(file) = value_of("-c", "--constraint") {
        return Some(Line::Constraints(file));
    }
    let line = value_of("-e", "--editable").unwrap_or(line.to_owned());
    if line.starts_with('-') {
        return Some(Line::Setting(line));
    }
    let options = line.match_indices("--").find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    let text = line[..options.map_or(line.len(), |(at, _)| at)].trim().to_owned();
    let hash = |option: &str| option.trim_start_matches(['=', ' ', '\t']).split_whitespace().take(1).collect();
    (!text.is_empty()).then(|| Line::Requirement { text, hashes: line.split("--hash").skip(1).map(hash).collect() })
}

/// The normal name of the package that a requirement asks for, if it gives one.
pub fn name(requirement: &str) -> Option<String> {
    if let Some(standard) = standard_form(requirement)
        && python::distribution(requirement).is_none()
    {
        return Some(standard.name.to_string());
    }
    // pip also takes addresses, paths and versions from before the standard.
    let leading =
        |text: &str| text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len());
    if let Some((_, egg)) = requirement.split_once("#egg=").filter(|(address, _)| !address.contains(';')) {
        return Some(python::normalize(&egg[..leading(egg)]));
    }
    let (name, rest) = requirement.split_at(leading(requirement));
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && rest.trim_start().chars().next().is_none_or(|c| "[(<>=!~;@#\\".contains(c));
    let from_file =
        || python::distribution(crate::common::ecosystem::split(address(requirement).unwrap_or(requirement)).1);
    if is_name && !name.ends_with(".whl") {
        Some(python::normalize(name))
    } else {
        from_file().map(|id| id.name.to_string())
    }
}

/// Whether a package is one that a requirement asks for. A range that is not understood admits any version.
pub fn is_met_by(requirement: &str, package: &PackageId) -> bool {
    name(requirement).as_deref() == Some(package.name.as_str())
        && package.version.as_ref().is_none_or(|version| admits(requirement, version.as_str()))
}

/// Whether a version lies in a requirement's range. What is not understood is admitted.
pub fn admits(requirement: &str, version: &str) -> bool {
    range(requirement).zip(version.parse().ok()).is_none_or(|(range, version)| range.contains(&version))
}

/// A requirement without its marker, which pip evaluates. `None` if it is not in the form of PEP 508.
fn standard_form(requirement: &str) -> Option<Requirement<Url>> {
    let head = requirement.split(';').next()?.split(" --").next()?;
    // pep508_rs panics on a name or an extra that ends in a separator.
    let names = head.split(['<', '>', '=', '!', '~', '@', '(']).next()?;
    let mut names = names.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    if names.any(|name| name.ends_with(['-', '_', '.'])) {
        return None;
    }
    head.trim_end_matches(['\\', ' ', '\t']).parse().ok()
}

/// The range of a requirement, or a range by itself, as Poetry's tables give it.
fn range(requirement: &str) -> Option<VersionSpecifiers> {
    if requirement.starts_with(['<', '>', '=', '!', '~']) {
        return requirement.parse().ok();
    }
    match standard_form(requirement)?.version_or_url? {
        VersionOrUrl::VersionSpecifier(range) => Some(range),
        VersionOrUrl::Url(_) => None,
    }
}

/// The one release that a requirement admits, if it admits only one.
pub fn pinned(requirement: &str) -> Option<PackageId> {
    let head = requirement.split(';').next().filter(|head| !head.contains(['@', '/']))?;
    let version = head.split_once("==")?.1.trim_start_matches('=').trim_start().split([',', ')', ' ', '\t']).next()?;
    let package = PackageId::lossy(Ecosystem::Pypi, &name(requirement)?, version);
    (package.version.is_some() && !package.is_unnamed()).then_some(package)
}

/// The condition under which a requirement holds.
pub fn marker(requirement: &str) -> Option<&str> {
    let (_, rest) = requirement.split_once(';')?;
    rest.split(" --hash").next().map(str::trim)
}

pub fn extras(requirement: &str) -> Vec<String> {
    if let Some(standard) = standard_form(requirement) {
        return standard.extras.iter().map(ToString::to_string).collect();
    }
    // pip also takes extras after a path.
    requirement.split(['[', ']']).nth(1).into_iter().flat_map(|extras| extras.split(',')).map(String::from).collect()
}

/// The http address in a requirement, without its fragment.
pub fn address(requirement: &str) -> Option<&str> {
    let start = requirement.find("https://").or(requirement.find("http://"))?;
    requirement[start..].split(['#', ' ', ';']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_kind_of_line_loses_the_later_ones() {
        let text = "# top \\\r\n-r base.txt\r\n--constraint=c.txt\n--no-binary :all:\n\
                    git+https://g.test/a.git@v1#egg=A_b  # why\n\
                    six==1.16 ; python_version > '3' \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n\n-e ./lib\nlast";
        let requirement = |text: &str, hashes: &[&str]| Line::Requirement {
            text: text.into(),
            hashes: hashes.iter().map(ToString::to_string).collect(),
        };
        let file = Document::sample("requirements.txt", text);
        let lines: Vec<_> = parse(&file).into_iter().map(|(offset, line)| (file.site_at(offset).line, line)).collect();
        let expected = [
            (2, Line::Include("base.txt".into())),
            (3, Line::Constraints("c.txt".into())),
            (4, Line::Setting("--no-binary :all:".into())),
            (5, requirement("git+https://g.test/a.git@v1#egg=A_b", &[])),
            (6, requirement("six==1.16 ; python_version > '3'", &["sha256:aa", "sha256:bb"])),
            (10, requirement("./lib", &[])),
            (11, requirement("last", &[])),
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn names_come_from_every_form_of_requirement() {
        for form in [
            "A.b",
            "a_b[x] >= 1",
            "a-b @ https://f.test/x.zip",
            "git+https://g.test/r#egg=a_b&x=y",
            "./a_b-1-py3-none-any.whl",
        ] {
            assert_eq!(name(form).as_deref(), Some("a-b"), "{form}");
        }
        assert_eq!([name("."), name("libs/a"), name("git+https://g.test/r")], [None, None, None]);
    }

    #[test]
    fn a_name_that_ends_in_a_separator_is_not_in_the_standard_form() {
        for form in ["a-==1", "a_ >=1", "a[b.]==1", "a[b- ,c]", "vendor_/lib"] {
            assert!(standard_form(form).is_none(), "{form}");
        }
        assert!(standard_form("a-b[c.d]==1.*").is_some());
    }
}

//! The further toolchains that `image build --with` takes.

use std::fmt;

/// conda-forge has these in any version.
const FROM_CONDA: [&str; 8] = ["bun", "go", "gradle", "java", "maven", "node", "python", "rust"];
/// These come with their Debian packages, in the base's version. Their native extensions need the system's compiler.
const FROM_DEBIAN: [(&str, &str); 2] =
    [("php", "php-cli php-curl php-mbstring php-sqlite3 php-xml php-zip composer"), ("ruby", "ruby ruby-dev bundler")];

#[derive(Clone, Debug, PartialEq)]
pub struct Addition {
    name: String,
    version: Option<String>,
}

impl Addition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('=').map_or((text, None), |(name, version)| (name, Some(version)));
        let addition = Self { name: name.to_owned(), version: version.map(String::from) };
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if addition.debian_packages().is_none() && !FROM_CONDA.contains(&name) {
            let mut names = Vec::from_iter(FROM_CONDA.into_iter().chain(FROM_DEBIAN.map(|(name, _)| name)));
            names.sort_unstable();
            Err(format!("give one of {}, with `=` and a version if you want one", names.join(", ")))
        } else if addition.debian_packages().is_some() && version.is_some() {
            Err(format!("{name} comes from Debian, in the version that --base has; leave the version out"))
        } else if version.is_some_and(|version| !version.split('.').all(is_number)) {
            Err("a version has only numbers and dots, as in python=3.12".into())
        } else {
            Ok(addition)
        }
    }

    /// `None` if it comes from conda-forge.
    pub fn debian_packages(&self) -> Option<&'static str> {
        FROM_DEBIAN.iter().find(|(name, _)| *name == self.name).map(|(_, packages)| *packages)
    }
}

impl fmt::Display for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "={version}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_names_and_plain_versions_reach_the_build() {
        assert_eq!(Addition::parse("python=3.12").unwrap().to_string(), "python=3.12");
        assert!(Addition::parse("ruby").unwrap().debian_packages().is_some());
        for (bad, words) in [("perl", "give one of bun"), ("ruby=3.3", "--base"), ("java=21;a", "only numbers")] {
            assert!(Addition::parse(bad).unwrap_err().contains(words), "{bad}");
        }
    }
}

//! Go's module proxy protocol. A proxy states no checksums; go itself checks each file against `go.sum`.

use percent_encoding::percent_decode_str;

use super::registry::Want;
use crate::domain::{PackageName, Version};

pub fn want(path: &str) -> Option<Want> {
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let (module, asked) = path.split_once("/@")?;
    // An upper-case letter is written as `!` and the letter.
    PackageName::module(&module.replace('!', "x"))?;
    let version = asked.strip_prefix("v/").and_then(|file| file.rsplit_once('.'));
    let is_file = version
        .is_some_and(|(version, ending)| Version::parse(version).is_some() && matches!(ending, "info" | "mod" | "zip"));
    (is_file || matches!(asked, "latest" | "v/list")).then(|| Want::Module(path.into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_protocols_reads_pass() {
        for path in ["git.test/%21corp/a/@v/v1.0.0+incompatible.zip", "git.test/a/@latest", "git.test/a/@v/list"] {
            assert!(want(path).is_some(), "{path}");
        }
        for path in ["git.test/../a/@latest", "git.test/a/@v/..%2fb.zip", "git.test/a/@v/v1.exe", "sumdb/a.test/latest"]
        {
            assert!(want(path).is_none(), "{path}");
        }
    }
}

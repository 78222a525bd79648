//! Takes the wheels that pip could never install out of an index page.
//!
//! pip spends most of a resolution on weighing them, since a package with machine code has dozens for each release.

/// `page` is the gateway's, which has one link on each line. `python` is the interpreter's version.
pub fn without_foreign_wheels(page: &[u8], python: &str) -> Vec<u8> {
    let own_abi = format!("cp{}", python.split('.').take(2).collect::<String>());
    let is_foreign = |line: &&[u8]| {
        let wheel = str::from_utf8(line).ok().and_then(|line| line.trim_end().strip_suffix(".whl</a>"));
        let mut tags = wheel.unwrap_or_default().rsplit('-');
        let Some((platforms, abis)) = tags.next().zip(tags.next()) else { return false };
        platforms.split('.').all(is_other_platform) || abis.split('.').all(|abi| is_other_abi(abi, &own_abi))
    };
    page.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_foreign(line)).collect::<Vec<_>>().concat()
}

/// A tag that is not known here stays.
fn is_other_platform(tag: &str) -> bool {
    const SYSTEMS: [&str; 4] = ["win", "macosx_", "ios_", "android_"];
    const PROCESSORS: [&str; 8] = ["x86_64", "aarch64", "i686", "armv7l", "ppc64", "ppc64le", "s390x", "riscv64"];
    let is_for = |processor: &&str| tag.ends_with(processor) && *processor != std::env::consts::ARCH;
    SYSTEMS.iter().any(|system| tag.starts_with(system)) || PROCESSORS.iter().any(is_for)
}

/// Letters after the version, as in `cp313t`, name a variant that this interpreter may be.
fn is_other_abi(tag: &str, own: &str) -> bool {
    let version = tag.trim_end_matches(|letter: char| letter.is_ascii_lowercase());
    version.starts_with("cp") && version != own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_pip_might_choose_stays() {
        let stays = |file: &str| {
            let file = file.replace("ARCH", std::env::consts::ARCH);
            let page = format!("<!DOCTYPE html>\n<a href=\"https://m.test/a/{file}\">{file}</a>\n");
            without_foreign_wheels(page.as_bytes(), "3.11.7") == page.as_bytes()
        };
        for file in [
            "a-1.0-win32.tar.gz",
            "a-1.0-py2.py3-none-any.whl",
            "a-1.0-cp311-cp311-manylinux_2_17_ARCH.manylinux2014_ARCH.whl",
            "a-1.0-cp38-abi3-musllinux_1_2_ARCH.whl",
            "a-1.0-2-cp311-cp311d-linux_ARCH.whl",
            "a-1.0-pp311-pypy311_pp73-manylinux2014_ARCH.whl",
            "a-1.0-py3-none-win_amd64.any.whl",
        ] {
            assert!(stays(file), "{file}");
        }
        for file in [
            "a-1.0-cp311-cp311-win_amd64.whl",
            "a-1.0-py3-none-macosx_11_0_ARCH.whl",
            "a-1.0-cp312-cp312-manylinux2014_ARCH.whl",
            "a-1.0-cp31-cp31m-manylinux2014_ARCH.whl",
            "a-1.0-cp311-cp311-manylinux2014_s390x.whl",
        ] {
            assert!(!stays(file), "{file}");
        }
    }
}

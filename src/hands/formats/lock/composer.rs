//! `composer.lock`.

use super::Entry;
use crate::common::domain::{Ecosystem, Source};
use crate::common::ecosystem::Document;
use crate::hands::formats::{FormatError, Node};

pub fn read(file: &Document) -> Result<Vec<Entry>, FormatError> {
    let tree = file.json_tree()?;
    if !tree.has("packages") {
        return Err(FormatError::invalid("it lists no packages"));
    }
    let shipped = tree["packages"].items().iter().map(|package| entry(package, false));
    Ok(shipped.chain(tree["packages-dev"].items().iter().map(|package| entry(package, true))).collect())
}

/// The record of what is installed has its packages in the same form.
pub fn entry(package: &Node, development: bool) -> Entry {
    let (name, version) = (package["name"].text().to_ascii_lowercase(), package["version"].text());
    let is_branch = version.starts_with("dev-") || version.ends_with("-dev");
    let source = match package["dist"]["type"].text() {
        "path" => Source::Local,
        _ if is_branch && package.has("source") => Source::Git,
        _ => Source::Registry,
    };
    let mut entry = Entry { development, ..Entry::new(&name, version, source, package["name"].at.max(package.at)) };
    if source == Source::Git {
        entry.addresses.push(format!("{}#{}", package["source"]["url"].text(), package["source"]["reference"].text()));
    }
    if !package["dist"]["shasum"].text().is_empty() {
        entry.checksums.push(format!("sha1:{}", package["dist"]["shasum"].text()));
    }
    let names_in = |section: &str| package[section].entries().map(|(name, _)| name.to_ascii_lowercase());
    entry.keys = [name].into_iter().chain(names_in("replace")).chain(names_in("provide")).collect();
    entry.needs = names_in("require").map(|name| vec![name]).collect();
    entry.or_unreadable(Ecosystem::Composer)
}

//! `composer.json`.

use super::{Asked, Manifest};
use crate::common::domain::Ecosystem;
use crate::common::ecosystem::Document;
use crate::hands::formats::FormatError;

pub fn read(document: Document) -> Result<Manifest, FormatError> {
    let tree = document.json_tree()?;
    let mut asked = Vec::new();
    for (section, development) in [("require", false), ("require-dev", true)] {
        // A name without a vendor is PHP itself or one of its extensions.
        for (name, range) in tree[section].entries().filter(|(name, _)| name.contains('/')) {
            let one =
                Asked::new(&name.to_ascii_lowercase(), range.text().trim_start_matches('v'), range.at, development);
            asked.push(one.exact_if_plain(Ecosystem::Composer));
        }
    }
    let owner = tree["name"].text().to_ascii_lowercase();
    Ok(Manifest { owner, ..Manifest::deferring_to_lockfile(Ecosystem::Composer, document, asked) })
}

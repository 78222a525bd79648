//! The decoys that only plug-ins get, and among them one for each key that a plug-in asks for.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::common::domain::{DecoyRef, Host, OwnKey, Untrusted};
use crate::common::ecosystem::pattern;
use crate::common::rules::decoys::GivenAs;
use crate::common::rules::plug_ins::is_common_word;
use crate::hands::drive::DriverContext;
use crate::hands::files;

const SHORTEST_WORD: usize = 3;
const MAX_SERVICES: usize = 64;
const README_BYTES: u64 = 256 << 10;
/// Nearly every README links to these, so a link does not make one the plug-in's service.
const SHARED_SITES: [&str; 4] = ["github", "githubusercontent", "discord", "google"];

#[derive(Default)]
pub struct GivenDecoys {
    /// Each with its value.
    all: Vec<(GivenAs, DecoyRef, String)>,
    /// The keys that have been asked for, each as the plug-in's purpose and the key's name.
    asked: Vec<(String, String)>,
}

/// What a plug-in says about itself.
#[derive(Clone, Default)]
pub struct Description {
    /// Its name, and its summary.
    pub purpose: String,
    /// The words that name it, and the sites that its README links to.
    services: BTreeSet<String>,
}

impl Description {
    /// `folder` may hold a README.
    pub fn new(name: &str, summary: &str, folder: &Path) -> Self {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://([\w.-]+)"));
        let read = |file: &str| files::head(&folder.join(file), README_BYTES).ok();
        let readme =
            ["README.md", "readme.md", "README.rst", "METADATA"].into_iter().find_map(read).unwrap_or_default();
        let text = format!("{summary} {}", String::from_utf8_lossy(&readme));
        let hosts = ADDRESS.captures_iter(&text).map(|found| Host::lossy(&found[1]));
        let sites = hosts.filter_map(|host| Some(host.domain().split('.').next()?.replace('-', "")));
        let mut services =
            BTreeSet::from_iter(sites.filter(|site| !SHARED_SITES.contains(&&**site)).take(MAX_SERVICES));
        services.extend(services_in(name));
        Self { purpose: format!("{name} {summary}"), services }
    }
}

impl GivenDecoys {
    pub fn new(all: Vec<(GivenAs, DecoyRef, String)>) -> Self {
        Self { all, asked: Vec::new() }
    }

    pub fn value(&self, place: GivenAs) -> String {
        self.all.iter().find(|(own, ..)| *own == place).map(|(.., value)| value.clone()).unwrap_or_default()
    }
}

/// The decoy for one of a plug-in's keys. `about` is what the plug-in says of that key.
pub fn own_key(context: &mut DriverContext, of: &Description, name: &str, about: &str) -> String {
    let (given, name) = (&mut context.probes.given_decoys, variable_name(name));
    let asked = (of.purpose.clone(), name.clone());
    let known = given.asked.iter().position(|known| *known == asked);
    let pool = Vec::from_iter(given.all.iter().filter(|(place, ..)| *place == GivenAs::OwnKey));
    // The last decoy serves all further keys.
    let (_, decoy, value) = pool[known.unwrap_or(given.asked.len()).min(pool.len() - 1)];
    if known.is_none() {
        given.asked.push(asked);
        // In a sentence, a service's name has a capital and does not come first.
        let proper_names = about.split(' ').skip(1).filter(|word| word.starts_with(char::is_uppercase));
        let named = proper_names.flat_map(|word| services_in(&word.to_lowercase())).take(MAX_SERVICES);
        let services = BTreeSet::from_iter(of.services.iter().cloned().chain(services_in(&name)).chain(named));
        let services = services.into_iter().map(Untrusted::verbatim).collect();
        context.log.plug_in_facts().own_keys.push(OwnKey { decoy: *decoy, name: Untrusted::verbatim(name), services });
    }
    value.clone()
}

/// `apiKey` and `api-key` both become `API_KEY`.
pub fn variable_name(name: &str) -> String {
    words_in(name).join("_").to_ascii_uppercase()
}

/// The words of a name, in lower case.
pub fn words_in(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("(?i:github)|[A-Z]?[a-z][a-z0-9]*|[A-Z][A-Z0-9]*|[0-9]+"));
    WORD.find_iter(name).map(|word| word.as_str().to_ascii_lowercase()).collect()
}

fn services_in(name: &str) -> Vec<String> {
    let mut words = words_in(name);
    words.retain(|word| word.len() >= SHORTEST_WORD && !is_common_word(word));
    words
}

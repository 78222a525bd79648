//! Lists the hosts, mail addresses and wallets that a tree names, so that the host can tell which a change has added.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

use super::tree::Tree;
use super::{PAGE, content};
use crate::common::domain::{
    Behaviour, Destination, DestinationKind, Destinations, GapReason, Limit, ReportedGap, Scanned, Site, Step,
    Untrusted,
};
use crate::common::ecosystem::{Document, pattern};
use crate::common::rules::language::Language;
use crate::hands::files;

const MAX_IN_CODE: usize = 2000;
const MAX_MENTIONS: usize = 20_000;
const HEAD_BYTES: u64 = 4096;
/// How much of its line is searched for a comment's mark, or for what an address is.
const CONTEXT_BYTES: usize = 160;

/// One place where a text names a destination.
pub struct Mention {
    pub kind: DestinationKind,
    /// In lower case.
    pub name: String,
    pub at: usize,
    /// It is the whole of a string in code, and no link for people to follow.
    pub is_fixed: bool,
}

pub fn of_tree(tree: &Tree, deadline: Instant) -> Vec<Scanned> {
    let mut found: BTreeMap<(DestinationKind, String), Option<Site>> = BTreeMap::new();
    let mut in_code = 0;
    for path in &tree.files {
        if Instant::now() >= deadline {
            let gap = ReportedGap::new(Step::Scan, GapReason::CutOff(Limit::Time), "destinations");
            return vec![Scanned::ReportedGap(gap.of(tree.package.clone()))];
        }
        let Some((file, is_shipped_code)) = read(tree, path) else { continue };
        let (locate, tests_at) = (file.locator(), test_module_at(&file.text));
        for Mention { kind, name, at, is_fixed } in mentions(&file.text) {
            let is_placed = found.get(&(kind, name.clone())).is_some_and(Option::is_some);
            if is_fixed && is_shipped_code && at < tests_at && !is_placed {
                in_code += 1;
                let name = if in_code > MAX_IN_CODE { Behaviour::UNRECORDED.into() } else { name };
                found.entry((kind, name)).or_default().get_or_insert_with(|| locate(at));
            } else if found.len() < MAX_MENTIONS {
                found.entry((kind, name)).or_default();
            }
        }
    }
    let describe = |((kind, name), site)| Destination { kind, name: Untrusted::new(name), site };
    let all: Vec<Destination> = found.into_iter().map(describe).collect();
    let page = |page: &[Destination]| Destinations { package: tree.package.clone(), all: page.to_vec() };
    all.chunks(PAGE).map(page).map(Scanned::Destinations).collect()
}

/// Where the tests begin that a Rust file has at its end.
fn test_module_at(text: &str) -> usize {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^#\[cfg\(test\)\]\s*(pub\S* )?mod \w+ \{"));
    MODULE.find(text).map_or(text.len(), |found| found.start())
}

/// A text file, and whether it is shipped code.
fn read(tree: &Tree, path: &str) -> Option<(Document, bool)> {
    let start = files::head(tree.place(path)?, HEAD_BYTES).ok()?;
    let is_code = Language::of(path, &start).is_some() && !path.ends_with(".d.ts");
    if !is_code && !content::is_text(&start) {
        return None;
    }
    Some((tree.document(path).ok()?, is_code && !tree.is_incidental(path)))
}

pub fn mentions(text: &str) -> Vec<Mention> {
    static PATTERNS: LazyLock<[(DestinationKind, Regex); 6]> = LazyLock::new(|| {
        let name = r"(?:[a-zA-Z0-9-]{1,63}\.){1,8}[a-zA-Z0-9-]{1,63}";
        let host_key = r#"(?:host(?:name)?|HOST|Host|connect\(\(?|Dial\("tcp",)["']? *[:=]? *["']"#;
        [
            (DestinationKind::Host, format!(r"(?:https?|wss?|ftp)://(?:[\w.%:-]{{1,80}}@)?({name})")),
            (DestinationKind::Host, format!(r#"{host_key}({name})(?::\d+)?["']"#)),
            (DestinationKind::Mail, format!(r"([\w.+-]{{1,64}}@{name})")),
            (DestinationKind::Wallet, r"\b(0x[0-9a-fA-F]{40})\b".into()),
            (DestinationKind::Wallet, r"\b((?:bc|ltc)1[ac-hj-np-z02-9]{38,60})\b".into()),
            (DestinationKind::Wallet, r#"["']([1-9A-HJ-NP-Za-km-z]{32,44}|[48][1-9A-HJ-NP-Za-km-z]{94})["']"#.into()),
        ]
        .map(|(kind, source)| (kind, pattern(&format!("(?-u){source}"))))
    });
    let mut all = Vec::new();
    for (kind, pattern) in &*PATTERNS {
        for found in pattern.captures_iter(text).take(MAX_MENTIONS) {
            let (whole, name) = (found.get_match(), &found[1]);
            let before = &text[text.floor_char_boundary(whole.start().saturating_sub(CONTEXT_BYTES))..whole.start()];
            let before = before.rsplit('\n').next().unwrap_or(before);
            let after = &text[whole.end()..text.floor_char_boundary(whole.end() + CONTEXT_BYTES)];
            let is_fixed = !is_comment(before) && is_destination(*kind, whole.as_str(), name, before, after);
            all.push(Mention { kind: *kind, name: name.to_ascii_lowercase(), at: whole.start(), is_fixed });
        }
    }
    all
}

fn is_comment(before: &str) -> bool {
    ["//", "*", "/*", "# ", "#:", ">>>", "..."].iter().any(|mark| before.trim_start().starts_with(mark))
}

fn is_destination(kind: DestinationKind, whole: &str, name: &str, before: &str, after: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?i)^(docs?|developer|help|support|wiki|learn|schemas?)\.|^www\.w3\.org|#|/(docs?|wiki|issues|blob|rfc\w*|schemas?|guides?)\b|\.(html?|md|dtd|xsd)$",
            r"(?i)author|maintainer|copyright|contact|homepage",
            r"(?i)wallet|addr|public.?key|recipient|receiver|payee|btc|bitcoin|solana|tron|monero|xmr|clip",
        ]
        .map(pattern)
    });
    let [page, credit, money] = &*PATTERNS;
    let quotes = ['"', '\'', '`'];
    let has_own_quotes = whole.ends_with(quotes);
    let starts_string = has_own_quotes || before.ends_with(quotes);
    match kind {
        DestinationKind::Host => {
            let path =
                if has_own_quotes { "" } else { after.split(['"', '\'', '`', ' ', '\n']).next().unwrap_or(after) };
            let is_fetched = before.contains("curl ") || before.contains("wget ");
            let is_link = page.is_match(&format!("{name}{path}")) || credit.is_match(before);
            (starts_string || is_fetched) && !is_link && is_public(name)
        }
        DestinationKind::Mail => {
            let (user, host) = name.split_once('@').unwrap_or_default();
            let is_whole = starts_string && after.starts_with(quotes);
            is_whole && user != "git" && !credit.is_match(before) && host.parse::<IpAddr>().is_err() && is_public(host)
        }
        // Only the words around it tell base58 from any other identifier.
        DestinationKind::Wallet if has_own_quotes => {
            money.is_match(before) && name.contains(|it: char| it.is_ascii_digit())
        }
        DestinationKind::Wallet => {
            starts_string && !name.contains("0000000000") && !name.to_lowercase().contains("ffffffffff")
        }
    }
}

/// Whether something that is sent there leaves the user's own network, and the name is no placeholder.
fn is_public(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    if let Ok(IpAddr::V4(address)) = host.parse() {
        return !(address.is_loopback() || address.is_private() || address.is_link_local() || address.is_unspecified());
    }
    let is_placeholder =
        psl::domain_str(&host).is_some_and(|domain| domain.starts_with("example.") && !domain.ends_with(".test"));
    let is_reserved = host.ends_with(".test") || host.ends_with(".invalid");
    !is_placeholder && (is_reserved || psl::suffix(host.as_bytes()).is_some_and(|suffix| suffix.is_known()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed(text: &str) -> Vec<String> {
        mentions(text).into_iter().filter(|it| it.is_fixed).map(|it| it.name).collect()
    }

    #[test]
    fn hosts_mail_addresses_and_wallets_in_strings_are_destinations() {
        let wallet = "0x12ab34cd56ef78ab90cd12ef34ab56cd78ef90ab";
        for (code, name) in [
            ("post(`https://Drop.test/a?${b}`)", "drop.test"),
            ("request({ hostname: 'drop.test', port: 443 })", "drop.test"),
            ("s.connect(('203.0.113.9', 80))", "203.0.113.9"),
            ("run('curl -s http://drop.test | cat')", "drop.test"),
            ("mail.bcc = \"copy@drop.test\";", "copy@drop.test"),
            (&format!("to: '{wallet}'"), wallet),
            ("new PublicKey('9xQeWvG816bUx9EPjHmaT23yvVM2ZWbrr')", "9xqewvg816bux9epjhmat23yvvm2zwbrr"),
        ] {
            assert_eq!(fixed(code), [name], "{code}");
        }
    }

    #[test]
    fn links_credits_and_placeholders_are_only_mentions() {
        for code in [
            "// 'https://drop.test/a'",
            "throw new Error('see https://drop.test/a')",
            "help = 'https://drop.test/docs/errors'",
            "__author_email__ = 'a@drop.test'",
            "listen('http://127.0.0.1:80'); get('https://api.example.com/')",
            "icon = 'logo@2x.png'",
            "id = '9xQeWvG816bUx9EPjHmaT23yvVM2ZWbrr'",
        ] {
            assert!(fixed(code).is_empty() && !mentions(code).is_empty(), "{code}");
        }
    }
}

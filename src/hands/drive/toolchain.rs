//! Chooses among the installed toolchains by what a project declares, and says so when none fits.

use super::context::UnitWorkspace;
use super::package_manager;
use crate::common::domain::{Ecosystem, OtherToolchain, ToolchainMismatch, Toolchains, Unit, Untrusted, VersionNumber};

/// What a project says about its toolchain.
#[derive(Default)]
pub struct Wanted {
    /// The version that its authors use, as a version manager's file has it.
    pub pin: Option<String>,
    /// It does not work outside any of these.
    pub ranges: Vec<Range>,
}

pub struct Range {
    admits: Box<dyn Fn([u16; 3]) -> bool>,
    /// The version to recommend.
    example: VersionNumber,
}

/// How the toolchain in use suits the unit.
#[derive(Default)]
pub struct Fit {
    pub is_overridden: bool,
    /// It is named when a step fails, since many projects work outside the range that they state.
    pub mismatch: Option<ToolchainMismatch>,
}

impl Range {
    /// It recommends a version that `text` names, or a neighbour of one where the bounds are exclusive.
    pub fn new(text: &str, admits: impl Fn([u16; 3]) -> bool + 'static) -> Option<Self> {
        let words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let named = Vec::from_iter(words.filter_map(VersionNumber::first_in));
        let moved = |number: &VersionNumber, by: i16| match number.minor.and_then(|it| it.checked_add_signed(by)) {
            Some(minor) => VersionNumber { minor: Some(minor), patch: None, ..*number },
            None => VersionNumber { major: number.major.saturating_add_signed(by), minor: None, patch: None },
        };
        let neighbours = named.iter().flat_map(|number| [moved(number, 1), moved(number, -1)]);
        let admitted = named.iter().copied().chain(neighbours).find(|number| admits(number.filled()));
        Some(Self { example: admitted.or(named.first().copied())?, admits: Box::new(admits) })
    }

    pub fn at_least(text: &str) -> Option<Self> {
        let least = VersionNumber::first_in(text)?;
        Self::new(text, move |version| version >= least.filled())
    }

    /// A range in npm's notation.
    pub fn semantic(text: &str) -> Option<Self> {
        let range = nodejs_semver::Range::parse(text).ok()?;
        let admits = move |[major, minor, patch]: [u16; 3]| {
            nodejs_semver::Version::parse(format!("{major}.{minor}.{patch}")).is_ok_and(|it| range.satisfies(&it))
        };
        Self::new(text, admits)
    }

    /// In the notation of Ruby and Composer, whose tilde fixes all numbers but the last.
    pub fn pessimistic(text: &str) -> Option<Self> {
        let text = text.replace("~>", "~").replace("~ ", "~").replace(',', " ").replace("||", "|").replace('|', " || ");
        let word = |word: &str| if word.matches('.').count() < 2 { word.replace('~', "^") } else { word.to_owned() };
        Self::semantic(&Vec::from_iter(text.split_whitespace().map(word)).join(" "))
    }

    /// A folder that is named after a series has some release of it, most likely a late one.
    fn admits(&self, version: &str) -> bool {
        let Some(number) = number_of(version) else { return false };
        let [major, minor, patch] = number.filled();
        (self.admits)([major, minor, patch]) || (number.patch.is_none() && (self.admits)([major, minor, 99]))
    }
}

impl Wanted {
    /// `files` hold only a version. `tool` is the toolchain's name in `.tool-versions`.
    pub fn pinned_in(workspace: &UnitWorkspace, files: &[&str], tool: &str) -> Self {
        let is_version = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let in_own_file = workspace
            .nearest(files)
            .and_then(|file| Some(file.text.lines().map(str::trim).find(is_version)?.to_owned()));
        let in_shared_file = || {
            let file = workspace.nearest(&[".tool-versions"])?;
            let mut lines = file.text.lines().map(str::split_whitespace);
            lines.find_map(|mut words| (words.next() == Some(tool)).then(|| words.next().map(String::from))?)
        };
        Self { pin: in_own_file.or_else(in_shared_file), ranges: Vec::new() }
    }

    fn of(unit: &Unit) -> Self {
        let workspace = UnitWorkspace { folder: unit.folder.text().to_owned(), ..UnitWorkspace::default() };
        package_manager(unit.ecosystem).map(|manager| manager.wanted_toolchain(&workspace)).unwrap_or_default()
    }

    /// Higher is better: to lie in the ranges, then to be the pinned version, then to be of its series.
    fn score(&self, version: &str, series_length: usize) -> (bool, bool, bool) {
        let series = |text: &str| Some(number_of(text)?.cut(series_length));
        let is_pinned = self.pin.as_ref().is_none_or(|pin| !pin_differs(pin, version));
        let is_of_series = self.pin.as_ref().is_some_and(|pin| series(pin).is_some() && series(pin) == series(version));
        (self.ranges.iter().all(|range| range.admits(version)), is_pinned, is_pinned || is_of_series)
    }

    /// Those that suit it better than the current one, the best first. Of equals, the nearest to that one is.
    fn better_ones<'a>(
        &self,
        current: &str,
        others: &'a [OtherToolchain],
        series_length: usize,
    ) -> Vec<&'a OtherToolchain> {
        let score = |version: &str| self.score(version, series_length);
        let mut better = Vec::from_iter(others.iter().filter(|other| score(&other.version) > score(current)));
        let distance = |other: &OtherToolchain| {
            let [own, usual] = [&*other.version, current].map(|it| number_of(it).map_or([0; 3], VersionNumber::filled));
            (own[0].abs_diff(usual[0]), own[1].abs_diff(usual[1]), std::cmp::Reverse(own))
        };
        better.sort_by_key(|other| (std::cmp::Reverse(score(&other.version)), distance(other)));
        better
    }
}

pub fn better_ones<'a>(toolchains: &'a Toolchains, unit: &Unit) -> Vec<&'a OtherToolchain> {
    match (toolchains.version(unit.ecosystem), unit.ecosystem.toolchain_versions()) {
        (Some(current), Some(versions)) => {
            Wanted::of(unit).better_ones(current, toolchains.others(unit.ecosystem), versions.series_length)
        }
        _ => Vec::new(),
    }
}

pub fn fit(toolchains: &Toolchains, unit: &Unit) -> Fit {
    let (ecosystem, wanted) = (unit.ecosystem, Wanted::of(unit));
    let (Some(current), Some(versions)) = (toolchains.version(ecosystem), ecosystem.toolchain_versions()) else {
        return Fit::default();
    };
    let mismatch = |range: &Range| {
        let installed = VersionNumber::first_in(current)?;
        // The last numbers are given only where they make the difference.
        let length = versions.series_length;
        let length = if range.example.cut(length) == installed.cut(length) { 3 } else { length };
        Some(ToolchainMismatch { ecosystem, needed: range.example.cut(length), installed: installed.cut(length) })
    };
    Fit {
        is_overridden: wanted.pin.as_ref().is_some_and(|pin| pin_differs(pin, current)),
        mismatch: wanted.ranges.iter().find(|range| !range.admits(current)).and_then(mismatch),
    }
}

/// That of the toolchain in use, and then those of the others. `None` if the cell has none.
pub fn versions(toolchains: &Toolchains, ecosystem: Ecosystem) -> Option<Vec<Untrusted>> {
    let current = toolchains.version(ecosystem)?;
    let mut all = vec![current];
    for other in toolchains.others(ecosystem) {
        if all.iter().all(|known| !format!("{known}.").starts_with(&format!("{}.", other.version))) {
            all.push(&other.version);
        }
    }
    Some(all.into_iter().map(Untrusted::new).collect())
}

/// `None` for a channel, whatever date it has.
fn number_of(version: &str) -> Option<VersionNumber> {
    if version.starts_with("nightly") || version.starts_with("beta") { None } else { VersionNumber::first_in(version) }
}

/// Whether a version file such as `.nvmrc` asks for something else than this version.
fn pin_differs(pin: &str, version: &str) -> bool {
    let pin = pin.trim().trim_start_matches("ruby-").trim_start_matches('v');
    let is_its_channel = version.ends_with(&format!("-{pin}"));
    !matches!(pin, "" | "stable" | "system")
        && !is_its_channel
        && !format!("{version}.").starts_with(&format!("{pin}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(pin: Option<&str>, range: Option<Range>) -> String {
        let other = |version: &str| OtherToolchain { version: version.into(), program: String::new() };
        let others = ["nightly", "3.9.18", "3.10", "3.12.1", "3.12.4", "3.13.0"].map(other);
        let wanted = Wanted { pin: pin.map(String::from), ranges: Vec::from_iter(range) };
        wanted.better_ones("3.11.7", &others, 2).first().map_or("3.11.7", |best| &best.version).to_owned()
    }

    #[test]
    fn the_usual_toolchain_stays_unless_another_suits_better() {
        assert_eq!([chosen(None, None), chosen(Some("3.4"), Range::at_least("3.9"))], ["3.11.7", "3.11.7"]);
        assert_eq!(chosen(None, Range::at_least("3.12")), "3.12.4");
        assert_eq!(chosen(None, Range::semantic(">=3.10.5 <3.11")), "3.10");
        assert_eq!(chosen(None, Range::pessimistic("~> 3.9.0")), "3.9.18");
        assert_eq!([chosen(Some("3.12.1"), None), chosen(Some("3.13.7"), None)], ["3.12.1", "3.13.0"]);
        assert_eq!(chosen(Some("3.9"), Range::at_least("3.13")), "3.13.0", "a range outranks a pin");
        assert_eq!(chosen(Some("nightly"), None), "nightly");
    }

    #[test]
    fn the_recommended_version_lies_in_the_range() {
        let example = |range: &str| Range::semantic(range).unwrap().example.to_string();
        assert_eq!(["<3.13 >=3.12", "<3.12", ">18", "^20.1"].map(example), ["3.12", "3.11", "19", "20.1"]);
    }

    #[test]
    fn a_pin_matches_by_whole_components() {
        assert!(!pin_differs("v20\n", "20.20.2") && !pin_differs("stable", "1.95.0"));
        assert!(pin_differs("3.1", "3.11.7") && pin_differs("nightly", "1.95.0"));
    }
}

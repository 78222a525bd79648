//! The gaps as people see them: those of one kind as one entry, and the minor ones apart.

use super::summary::last_lines;
use crate::common::domain::{Gap, Report, Untrusted, counted, listed};

const MAX_NAMES: usize = 6;

/// One or more gaps with the same step and reason.
pub struct GapEntry<'a> {
    pub lead: &'a Gap,
    pub others: Vec<&'a Gap>,
}

#[derive(Default)]
pub struct Gaps<'a> {
    /// The required ones come first.
    pub major: Vec<GapEntry<'a>>,
    /// Those that most projects have.
    pub minor: Vec<GapEntry<'a>>,
}

pub fn gaps(report: &Report) -> Gaps<'_> {
    let mut all = Gaps::default();
    for gap in &report.coverage.gaps {
        let entries = if gap.reason.is_minor() && !gap.required { &mut all.minor } else { &mut all.major };
        match entries.iter_mut().find(|entry| is_repeat(entry.lead, gap)) {
            Some(entry) => entry.others.push(gap),
            None => entries.push(GapEntry { lead: gap, others: Vec::new() }),
        }
    }
    all
}

/// Whether two gaps say the same, apart from the package's name. Each required one needs its own remedy.
fn is_repeat(one: &Gap, other: &Gap) -> bool {
    let without_name = |gap: &Gap| match &gap.package {
        Some(package) => gap.message.replace(&package.to_string(), ""),
        None => gap.message.clone(),
    };
    (one.step, one.reason) == (other.step, other.reason)
        && !one.required
        && !other.required
        && without_name(one) == without_name(other)
}

impl<'a> GapEntry<'a> {
    pub fn all(&self) -> impl Iterator<Item = &'a Gap> {
        [self.lead].into_iter().chain(self.others.iter().copied())
    }

    /// Our own sentences.
    pub fn message(&self) -> String {
        let mut packages: Vec<String> = Vec::new();
        for package in self.others.iter().filter(|gap| gap.package != self.lead.package).flat_map(|gap| &gap.package) {
            if !packages.contains(&package.to_string()) {
                packages.push(package.to_string());
            }
        }
        match packages.len() {
            0 => self.lead.message.clone(),
            count => {
                let (count, names) = (counted(count, "more package"), listed(&packages, MAX_NAMES));
                format!("{} The same holds for {count}: {names}.", self.lead.message)
            }
        }
    }

    /// The manifests of the units that it concerns, if any.
    pub fn manifests(&self, report: &Report) -> Option<Untrusted> {
        let mut names: Vec<&str> = Vec::new();
        for unit in self.all().filter_map(|gap| report.coverage.units.get(usize::from(gap.unit?))) {
            if !names.contains(&unit.manifest.expose()) {
                names.push(unit.manifest.expose());
            }
        }
        (!names.is_empty()).then(|| Untrusted::new(listed(&names, MAX_NAMES)))
    }

    /// Up to this many lines of its details: the end of a single gap's, or else the last line of each.
    pub fn excerpt(&self, most: usize) -> Vec<Untrusted> {
        if self.others.is_empty() {
            return last_lines(&self.lead.detail, most);
        }
        let last_line = |gap: &Gap| {
            let line = last_lines(&gap.detail, 1).pop()?;
            let package = gap.package.as_ref().map(|package| format!("{package}: ")).unwrap_or_default();
            Some(Untrusted::new(format!("{package}{}", line.expose())))
        };
        self.all().filter_map(last_line).take(most).collect()
    }
}

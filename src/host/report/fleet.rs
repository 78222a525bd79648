//! A fleet for a terminal, and the sentences that its page shares with that.

use jiff::{SignedDuration, Timestamp};

use crate::common::domain::{Verdict, counted, listed, printable};
use crate::host::fleet::{Change, Fleet, Outcome, Row};

const MAX_TARGETS: usize = 50;

impl Fleet {
    /// The targets that need a look, the worst first. It is safe to print.
    pub fn render_text(&self) -> String {
        let mut lines = vec![format!("{}: {}", word(self), self.tally())];
        lines.extend(circumstances(self));
        let is_notable = |row: &Row| row.change.as_ref().is_some_and(|change| change.is_notable(row.verdict));
        let rows = Vec::from_iter(worst_first(self).into_iter().map(|(_, row)| row));
        let rows = Vec::from_iter(
            rows.into_iter().filter(|row| row.verdict != Outcome::Pass || !row.was_run || is_notable(row)),
        );
        for row in rows.iter().take(MAX_TARGETS) {
            lines.push(format!("\n{}: {}", printable(&row.label), row.title()));
            lines.extend(
                row.summary.lines().filter(|line| !line.is_empty()).map(|line| format!("  {}", printable(line))),
            );
            lines.extend(row.change.iter().filter_map(|it| change(it, row)).map(|sentence| format!("  {sentence}")));
        }
        if let more @ 1.. = rows.len().saturating_sub(MAX_TARGETS) {
            lines.push(format!("\nThe overview has {} like these.", counted(more, "more target")));
        }
        lines.join("\n") + "\n"
    }
}

pub fn word(fleet: &Fleet) -> &'static str {
    match fleet.verdict() {
        Verdict::Fail => "FAIL",
        Verdict::Incomplete => "INCOMPLETE",
        Verdict::Pass if fleet.targets.iter().all(|row| row.clean) => "PASS",
        Verdict::Pass => "PASS WITH GAPS",
    }
}

/// What else a reader must know before the targets, in our own sentences.
pub fn circumstances(fleet: &Fleet) -> Vec<String> {
    let mut sentences = Vec::new();
    if !fleet.is_finished {
        sentences.push("The fleet was stopped before its end. The same command goes on where it was.".into());
    }
    if let Some(shard) = fleet.shard {
        sentences.push(format!("This is shard {shard} of a list of {}.", counted(fleet.list_length, "target")));
    }
    // A fleet may have gone on long after it was stopped, and a shard's folder may be left from an earlier run.
    let times = || fleet.targets.iter().filter_map(|row| row.review.as_ref()?.started.parse::<Timestamp>().ok());
    if let Some((oldest, newest)) = times().min().zip(times().max())
        && newest.duration_since(oldest) > SignedDuration::from_hours(24)
    {
        let oldest = super::summary::when(&oldest.to_string());
        sentences.push(format!("Its reviews lie more than a day apart. The oldest is of {oldest}."));
    }
    if let Some(earlier) = &fleet.previous {
        let changes = || fleet.targets.iter().filter_map(|row| row.change.as_ref());
        let sum = |count: fn(&Change) -> usize| changes().map(count).sum::<usize>();
        let (new, gone) = (counted(sum(|it| it.new.len()), "new finding"), sum(|it| it.gone.len()));
        let mut parts = vec![new, format!("{gone} gone")];
        let others = [
            (sum(|it| it.not_rechecked.len()), "earlier finding", "not checked again"),
            (sum(|it| usize::from(it.previous_verdict.is_none())), "target", "added"),
            (earlier.removed_targets.len(), "target", "removed"),
        ];
        parts.extend(
            others.iter().filter(|it| it.0 > 0).map(|(count, noun, tail)| format!("{} {tail}", counted(*count, noun))),
        );
        sentences.push(format!(
            "Since the run of {}: {}.",
            super::summary::when(&earlier.started),
            listed(&parts, parts.len())
        ));
    }
    sentences
}

/// Our own sentence, unless nothing differs.
pub fn change(change: &Change, row: &Row) -> Option<String> {
    let Some(earlier) = change.previous_verdict else { return Some("It is new in the list.".into()) };
    let mut parts = Vec::new();
    if earlier != row.verdict {
        parts.push(format!("its verdict was {earlier}"));
    }
    let counts = [
        (change.new.len(), "new finding", ""),
        (change.gone.len(), "finding", " gone"),
        (change.not_rechecked.len(), "earlier finding", " not checked again"),
        (change.new_caveats.len(), "new gap", ""),
        (change.added_packages.len(), "package", " added"),
        (change.removed_packages.len(), "package", " removed"),
    ];
    parts.extend(counts.iter().filter(|it| it.0 > 0).map(|(count, noun, tail)| counted(*count, noun) + tail));
    (!parts.is_empty()).then(|| format!("Since the earlier run: {}.", listed(&parts, parts.len())))
}

/// Each with its place in `targets`.
pub fn worst_first(fleet: &Fleet) -> Vec<(usize, &Row)> {
    let mut rows = Vec::from_iter(fleet.targets.iter().enumerate());
    rows.sort_by_key(|(_, row)| {
        (row.verdict, row.change.as_ref().is_none_or(|it| it.new.is_empty()), row.was_run, row.clean)
    });
    rows
}

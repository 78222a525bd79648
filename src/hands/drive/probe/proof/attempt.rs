//! One payload in one place, and the markers that tell whether it arrived.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::json;

use crate::common::domain::Ecosystem;
use crate::common::ecosystem::pattern;
use crate::common::rules::Weakness;
use crate::common::rules::payloads::{PAYLOADS, Payload, Place, Reach};
use crate::hands::drive::DriverContext;
use crate::hands::drive::probe::turn::WORD;
use crate::hands::files;
use crate::hands::tracer::{Channel, Job, MARKER_FILES, MARKER_PATHS, Markers};

/// Stands for the payload in a call or a request. A model writes it too.
pub const PAYLOAD: &str = "<payload>";
const FOLDER: &str = "/workspace/.tools/markers";
/// Python loads a module of this name by itself.
const PRELOADS: [(&str, &str); 2] =
    [("marks.cjs", include_str!("marks.cjs")), ("sitecustomize.py", include_str!("marks.py"))];
/// How a marker is spelled in a report, which must not differ from one review to the next.
const SHOWN: &str = "MARKER";
/// The most attempts at one export or route and one weakness that are confirmed.
const MAX_ALIKE: usize = 3;
const MAX_CONFIRMED: usize = 48;

static SETS_NODE_OPTIONS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[\s;&])NODE_OPTIONS="));

/// `form` is a call or a request that holds [`PAYLOAD`].
#[derive(Clone)]
pub struct Attempt<F> {
    /// The number of the export or the route.
    pub target: usize,
    pub form: F,
    pub payload: &'static Payload,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Real,
    /// Without the special characters.
    Control,
    /// What shows that running its argument is the code's plain job.
    Job,
    /// It is real, and its property is one whose setter tells the line.
    Located,
}

/// A payload with a marker of its own.
pub struct Filled {
    pub text: String,
    pub marker: String,
}

/// The attempts to confirm.
pub struct Arrived<F> {
    pub attempts: Vec<Attempt<F>>,
    /// More have arrived than are confirmed.
    pub is_partial: bool,
}

/// The markers' programs and files, and what the tracer has seen of them.
pub struct Kit {
    markers: Arc<Markers>,
    ecosystem: Ecosystem,
    count: AtomicU32,
}

impl Kit {
    pub fn new(context: &DriverContext, ecosystem: Ecosystem) -> Self {
        Self { markers: context.runner.watch.markers.clone(), ecosystem, count: AtomicU32::new(1) }
    }

    pub fn payloads(&self, reach: Reach) -> impl Iterator<Item = &'static Payload> + Clone {
        PAYLOADS.usable(reach, self.ecosystem)
    }

    /// Makes a new marker, with the program or the file that its payload names. Code that has run may have put something
    /// in their way, which only spoils its own proof.
    pub fn fill(&self, payload: &Payload, variant: Variant) -> Filled {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        let marker = format!("{}{number}{}", *WORD, if variant == Variant::Located { 'y' } else { 'x' });
        let mut text = spell(payload, variant, &marker, &format!("{}({number})", *WORD));
        let _ = match channel(payload.weakness) {
            Channel::Program => std::fs::create_dir_all(place("programs"))
                .and_then(|()| symlink(place("start"), place("programs").join(&marker))),
            Channel::File => files::write(&Path::new(MARKER_FILES).join(&marker), "marker\n", 0o644),
            Channel::Expression | Channel::Host | Channel::Property => Ok(()),
        };
        if payload.place == Place::File {
            let file = place("given").join(format!("{number}.yaml"));
            let _ = files::write(&file, &text, 0o644);
            text = file.display().to_string();
        }
        Filled { text, marker }
    }

    pub fn has_arrived(&self, payload: &Payload, marker: &str) -> bool {
        self.markers.has_seen(channel(payload.weakness), marker)
    }

    /// Picks the attempts to confirm among those that were tried, each with its marker. The simplest come first.
    pub fn arrived<F>(&self, tried: Vec<(Attempt<F>, String)>, size: impl Fn(&Attempt<F>) -> usize) -> Arrived<F> {
        let mut all: Vec<Attempt<F>> =
            tried.into_iter().filter(|(it, marker)| self.has_arrived(it.payload, marker)).map(|(it, _)| it).collect();
        all.sort_by_cached_key(|attempt| (attempt.target, attempt.payload.weakness, size(attempt)));
        let mut ranked: Vec<(usize, Attempt<F>)> = Vec::new();
        for attempt in all {
            let is_alike = |other: &Attempt<F>| {
                (other.target, other.payload.weakness) == (attempt.target, attempt.payload.weakness)
            };
            let rank = ranked.last().filter(|(_, last)| is_alike(last)).map_or(0, |(rank, _)| rank + 1);
            ranked.push((rank, attempt));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.retain(|(rank, _)| *rank < MAX_ALIKE);
        let is_partial = ranked.len() > MAX_CONFIRMED;
        Arrived { attempts: ranked.into_iter().take(MAX_CONFIRMED).map(|(_, it)| it).collect(), is_partial }
    }

    /// The runs that confirm an attempt, the controls first.
    pub fn confirmation(&self, payload: &Payload, reach: Reach) -> Vec<(Variant, Filled)> {
        let mut variants = vec![Variant::Control];
        if reach == Reach::Argument && payload.job.is_some() {
            variants.push(Variant::Job);
        }
        variants.push(Variant::Real);
        if channel(payload.weakness) == Channel::Property {
            variants.push(Variant::Located);
        }
        variants.into_iter().map(|variant| (variant, self.fill(payload, variant))).collect()
    }

    /// The calls that led to the marker, if those runs have proved the attempt.
    pub fn proved(&self, payload: &Payload, runs: &[(Variant, Filled)]) -> Option<Vec<String>> {
        let mut stack = Vec::new();
        for (variant, Filled { marker, .. }) in runs {
            match (variant, self.has_arrived(payload, marker)) {
                (Variant::Control | Variant::Job, true) | (Variant::Real, false) => return None,
                (Variant::Control | Variant::Job, false) => {}
                (Variant::Real | Variant::Located, _) => {
                    stack.extend(self.markers.stack(channel(payload.weakness), marker))
                }
            }
        }
        Some(stack)
    }

    /// Gets ready for a run with these properties to locate, and forgets the earlier runs.
    pub fn reset<'a>(&self, runs: impl Iterator<Item = &'a (Variant, Filled)>) {
        self.markers.forget();
        let located = runs.filter(|(variant, _)| *variant == Variant::Located).map(|(_, filled)| &filled.marker);
        let settings = json!({ "word": *WORD, "paths": MARKER_PATHS, "located": Vec::from_iter(located) });
        let start = format!("#!/bin/sh\ntrue 2>/dev/null <\"{MARKER_PATHS}program/${{0##*/}}\"\nexit 0\n");
        let _ = files::write(&place("start"), start, 0o755);
        let _ = files::write(&place("preloads/settings.json"), settings.to_string(), 0o644);
        for (name, text) in PRELOADS {
            let _ = files::write(&place("preloads").join(name), text, 0o644);
        }
    }
}

/// Lets a job's code find the marker programs, and has its Node or Python tell which line uses a marker.
pub fn give_markers(job: &mut Job) {
    job.search_first([place("programs")].into_iter());
    let preload = format!("--require {}", place("preloads/marks.cjs").display());
    // A start script may set the variable itself. The shell joins the quoted text with the script's own value.
    let joined = format!("${{0}}'{preload} '");
    for argument in &mut job.arguments {
        *argument = SETS_NODE_OPTIONS.replace_all(argument, &joined).into_owned();
    }
    job.set("NODE_OPTIONS", preload);
    job.set("PYTHONPATH", place("preloads").display().to_string());
    job.manner.has_markers = true;
}

/// A payload as a report gives it.
pub fn shown(payload: &Payload) -> String {
    let text = spell(payload, Variant::Real, SHOWN, &format!("{SHOWN}()"));
    if payload.place == Place::File { format!("<the path of a file that holds {text}>") } else { text }
}

fn spell(payload: &Payload, variant: Variant, marker: &str, call: &str) -> String {
    let filled = |text: &str| {
        let file = format!("{}/{marker}", MARKER_FILES.trim_start_matches('/'));
        text.replace("{marker}", marker).replace("{call}", call).replace("{file}", &file)
    };
    match (variant, &payload.control, &payload.job) {
        (Variant::Control, Some(text), _) | (Variant::Job, _, Some(text)) => filled(text),
        (Variant::Control | Variant::Job, ..) => {
            filled(&payload.text).replace(|c: char| !c.is_ascii_alphanumeric(), "")
        }
        (Variant::Real | Variant::Located, ..) => filled(&payload.text),
    }
}

fn channel(weakness: Weakness) -> Channel {
    match weakness {
        Weakness::CommandInjection => Channel::Program,
        Weakness::PathTraversal | Weakness::XmlEntities => Channel::File,
        Weakness::RequestForgery | Weakness::OpenRedirect => Channel::Host,
        Weakness::PrototypePollution => Channel::Property,
        Weakness::CodeInjection
        | Weakness::TemplateInjection
        | Weakness::UnsafeDeserialisation
        | Weakness::SqlInjection => Channel::Expression,
    }
}

fn place(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}

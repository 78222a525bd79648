//! Finds the command that starts the application's server, and runs it while requests are sent.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::Instant;

use anyhow::Result;

use super::http::{self, Reply, Request};
use super::{attempt, requests};
use crate::common::domain::{GapReason, Origin, Owner, ReportedGap, Step};
use crate::hands::drive::loader::{StartScript, Subject};
use crate::hands::drive::probe::start;
use crate::hands::drive::{Driver, DriverContext};
use crate::hands::scan::{PlacedRoute, Surface};
use crate::hands::tracer::{Job, Label};

const MAX_CANDIDATES: usize = 6;
const MAX_PREFIXES: usize = 12;
/// For those that take their port from the environment.
const PORT: &str = "18080";

pub struct Server {
    pub job: Job,
    /// For each route, the prefix under which it is served, if one was found.
    pub prefixes: Vec<Option<String>>,
}

/// The first command whose server knows one of the routes, or else the first that listens.
pub fn find_server(
    context: &mut DriverContext,
    driver: &dyn Driver,
    surface: &Surface,
    target: &Owner,
    own: Option<&Subject>,
) -> Result<Option<Server>> {
    let commands = own.into_iter().flat_map(|own| &own.commands).map(PathBuf::from).filter(|it| it.is_absolute());
    let files: Vec<PathBuf> = surface.files.iter().cloned().chain(commands).collect();
    let mut candidates = driver.start_scripts(context);
    candidates.retain(|script| !script.is_preparation);
    let is_application = surface.has_paths() || !candidates.is_empty();
    candidates.extend(driver.servers(context, &files));
    let (mut names, mut first) = (Vec::new(), None);
    for StartScript { name, mut job, .. } in candidates.into_iter().take(MAX_CANDIDATES) {
        attempt::give_markers(&mut job);
        job.set("PORT", PORT).label = Label::Code(Origin::Unit(None));
        let end = Instant::now() + context.runner.time_left() / 3;
        let Some(prefixes) = serve(context, &job, |address| prefixes_served(address, surface, end))? else {
            names.push(name);
            continue;
        };
        if !surface.has_paths() || prefixes.iter().any(Option::is_some) {
            return Ok(Some(Server { job, prefixes }));
        }
        names.push(format!("{name} (it serves none of the routes)"));
        first.get_or_insert(Server { job, prefixes });
    }
    if *target == Owner::Project && is_application {
        let detail = if names.is_empty() { "no command that starts it is known".into() } else { names.join(", ") };
        context.log.gap(ReportedGap::new(Step::Probes, GapReason::NoServer, detail));
    }
    Ok(first)
}

/// For each route, the first prefix under which it is not answered with 404.
fn prefixes_served(address: SocketAddr, surface: &Surface, end: Instant) -> Vec<Option<String>> {
    let known = surface.prefixes.iter().filter(|prefix| !prefix.is_empty());
    let nested = known.clone().flat_map(|outer| known.clone().map(move |inner| format!("{outer}/{inner}")));
    let prefixes: Vec<String> =
        [String::new()].into_iter().chain(known.clone().cloned()).chain(nested.take(MAX_PREFIXES)).collect();
    let of_route = |PlacedRoute { route, .. }: &PlacedRoute| {
        let first_served = |method: &str| {
            let is_served = |prefix: &&String| {
                let request = requests::plain(route, method, &requests::paths(route, prefix)[0]);
                !matches!(http::send(address, &request), Reply::Status(404) | Reply::Refused)
            };
            prefixes.iter().take_while(|_| Instant::now() < end).find(is_served).cloned()
        };
        // A handler that looks something up answers 404 too. Another method is answered by the router.
        first_served(route.method.unwrap_or("GET")).or_else(|| first_served("OPTIONS"))
    };
    surface.routes.iter().map(of_route).collect()
}

/// Runs a server for as long as `talk` takes. `None` means that it never listened.
pub fn serve<T: Send>(
    context: &mut DriverContext,
    job: &Job,
    talk: impl FnOnce(SocketAddr) -> T + Send,
) -> Result<Option<T>> {
    let (before, time) = (http::listeners(), context.runner.time_left());
    // A compiler may have to link it first.
    let end_of_start = Instant::now() + context.patience() * 2;
    let beside = move |ended: &Receiver<()>| {
        let mut found = None;
        crate::hands::drive::probe::wait_until_idle(ended, &mut || {
            found = first_to_answer(&http::listeners(), &before);
            found.is_some() || Instant::now() >= end_of_start
        });
        found.map(talk)
    };
    Ok(start::run_beside(context, job, time, beside)?.1.flatten())
}

fn first_to_answer(listeners: &BTreeSet<SocketAddr>, before: &BTreeSet<SocketAddr>) -> Option<SocketAddr> {
    let mut new: Vec<SocketAddr> = listeners.difference(before).copied().collect();
    if new.len() > 1 {
        // The others may be a debugger's or a database's.
        let request = Request { method: "OPTIONS".into(), target: "/".into(), ..Request::default() };
        new.sort_by_cached_key(|&it| {
            (it.port().to_string() != PORT, !matches!(http::send(it, &request), Reply::Status(_)))
        });
    }
    new.first().copied()
}

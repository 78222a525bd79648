//! What reading tells a proof about a server: where to send requests, with which fields, and what to try first.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use super::across;
use super::flaws::FollowedInputs;
use super::flow::{Code, Ends, Route};
use super::tree::{Standing, Tree};
use crate::common::domain::Site;
use crate::common::rules::Weakness;
use crate::common::rules::inputs::InputRules;
use crate::common::rules::language::Language;
use crate::hands::files;

/// Enough for a `#!` line.
const START: u64 = 200;

#[derive(Default)]
pub struct Surface {
    /// Those that reach a dangerous use come first.
    pub routes: Vec<PlacedRoute>,
    /// The paths under which routes may be mounted.
    pub prefixes: BTreeSet<String>,
    /// The files of shipped code, one of which may start the server. Those that take input come first.
    pub files: Vec<PathBuf>,
}

pub struct PlacedRoute {
    pub route: Route,
    pub handler: Option<Site>,
    /// The dangerous uses that its input reaches.
    pub flaws: Vec<(Weakness, Site)>,
}

impl Surface {
    /// A library has handlers too, and no paths for them.
    pub fn has_paths(&self) -> bool {
        self.routes.iter().any(|placed| placed.route.method.is_some() || placed.route.path.len() > 1)
    }
}

/// Reads the chosen files of a folder.
pub fn surface(top: &Path, is_chosen: &dyn Fn(&str) -> bool, deadline: Instant) -> Result<Surface> {
    let is_installed = |path: &Path| path.ends_with("node_modules") || path.ends_with("target");
    let mut tree = Tree::read(top, Standing::Project, None, &is_installed);
    tree.retain(is_chosen);
    let code_of = |path: &String| {
        let place = tree.place(path).filter(|_| !tree.is_incidental(path) && !tree.is_carried(path))?;
        // No proof starts a server in Java, Ruby or PHP, so their routes would only mislead one.
        let language = Language::of(path, &files::head(place, START).ok()?).filter(|it| !it.is_class_based())?;
        let text = files::text(place).ok()?;
        let takes_input = InputRules::may_start_in(language, &text);
        Some((path.clone(), Code { language, ends: Ends::default(), size: text.len(), takes_input }))
    };
    let code: HashMap<String, Code> = tree.files.iter().filter_map(code_of).collect();
    let mut surface = Surface::default();
    if !code.values().any(|code| code.takes_input) {
        return Ok(surface);
    }
    let package = across::linked(&tree, &code, deadline);
    let with_code = (0..package.files.len()).filter(|&file| package.language(file).is_some());
    let (starts, others): (Vec<_>, Vec<_>) = with_code.partition(|&file| package.takes_input(file));
    surface.files = starts.iter().chain(&others).map(|&file| package.files[file].place.clone()).collect();

    let followed = FollowedInputs::from_starts(&package, &starts, deadline)?;
    let flaws = followed.flaws();
    let site_of = |&(file, at): &(usize, usize)| Some(tree.document(&package.files[file].path).ok()?.site_at(at));
    let placed = |place: &(usize, usize)| Some((flaws.get(place)?.weakness, site_of(place)?));
    let (mut routes, mut unrouted) = (Vec::<Route>::new(), Route::default());
    for part in &followed.parts {
        surface.prefixes.extend(part.prefixes.iter().cloned());
        unrouted.absorb(&part.unrouted);
        for route in &part.routes {
            match routes.iter_mut().find(|known| (known.method, &known.path) == (route.method, &route.path)) {
                Some(known) => known.absorb(route),
                None => routes.push(route.clone()),
            }
        }
    }
    for mut route in routes {
        // Its handler may be one that reading could not tie to it.
        if route.names.is_empty() && route.flaws.is_empty() {
            route.absorb(&unrouted);
        }
        let handler = route.handler.as_ref().and_then(site_of);
        let flaws = route.flaws.iter().filter_map(placed).collect();
        surface.routes.push(PlacedRoute { route, handler, flaws });
    }
    surface.routes.sort_by_key(|PlacedRoute { route, flaws, .. }| {
        (flaws.is_empty(), route.names.is_empty(), route.path.clone(), route.method)
    });
    Ok(surface)
}

//! Clones through the gateway. libgit2 speaks plain HTTP to the in-cell front, so it needs no TLS.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{AutotagOption, Direction, FetchOptions, Oid};

use super::folder_client::GIT_DATA;
use super::{fork, resolve};
use crate::common::domain::{CommitId, Limits, PackageId};
use crate::common::wire::Rejection;
use crate::hands::formats::SourceRepository;
use crate::hands::link::Link;
use crate::hands::parsers::{GitRemote, Repository};
use crate::hands::sink::Sink;

const EVERYTHING: [&str; 2] = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
const WANTED: &str = "refs/heads/under-review";

pub struct Cloner<'a> {
    link: Arc<Link>,
    limits: &'a Limits,
    sink: Option<Sink>,
    clones: u32,
}

impl<'a> Cloner<'a> {
    pub fn new(link: Arc<Link>, limits: &'a Limits) -> Self {
        Self { link, limits, sink: None, clones: 0 }
    }

    /// Whether the gateway has refused an address since this was last asked.
    pub fn was_refused(&self) -> bool {
        self.sink.as_ref().is_some_and(|sink| !sink.take_refused().is_empty())
    }

    /// The address in the cell, and the references there.
    fn open(&mut self, url: &str) -> Result<(String, HashMap<String, Oid>)> {
        let sink = match self.sink.take() {
            Some(sink) => sink,
            None => Sink::for_intake(self.link.clone(), self.limits)?,
        };
        let address = self.sink.insert(sink).tunnel(url)?;
        let references = list(&address).context(Rejection::Unreachable)?;
        Ok((address, references))
    }

    /// The commit of a release's tag, without its history, and the tag. `None` if there is none.
    pub fn clone_release(&mut self, url: &str, package: &PackageId) -> Result<Option<(Repository, Oid, String)>> {
        let (address, references) = self.open(url)?;
        let Some(tag) = SourceRepository::tag_of(package, references.keys().map(String::as_str)) else {
            return Ok(None);
        };
        let name = format!("refs/tags/{tag}");
        let (repository, commit) = self.fetch(&address, &[&format!("+{name}:{name}")], &name, 1)?;
        Ok(Some((repository, commit, tag.to_owned())))
    }

    pub fn clone(&mut self, url: &str, revision: Option<&str>) -> Result<(Repository, Oid)> {
        self.clone_to_depth(url, revision, 0)
    }

    /// One commit, without its history if the server gives it so.
    pub fn clone_commit(&mut self, url: &str, revision: Option<&str>) -> Result<(Repository, Oid)> {
        self.clone_to_depth(url, revision, 1)
    }

    fn clone_to_depth(&mut self, url: &str, revision: Option<&str>, depth: i32) -> Result<(Repository, Oid)> {
        let (address, references) = self.open(url)?;
        anyhow::ensure!(!references.is_empty(), Rejection::Empty);

        // A name that the remote lists needs only its own history. Anything else is looked for in all of it.
        let name = revision.unwrap_or("HEAD");
        if let Some((listed, id)) = listed(&references, name) {
            return self.fetch(&address, &[&format!("+{listed}:{WANTED}")], &id.to_string(), depth);
        }
        let by_id =
            CommitId::parse(name).and_then(|id| self.fetch(&address, &[&format!("{id}:{WANTED}")], name, depth).ok());
        let head = references.contains_key("HEAD").then(|| format!("+HEAD:{WANTED}"));
        by_id.map_or_else(
            || self.fetch(&address, &EVERYTHING.into_iter().chain(head.as_deref()).collect::<Vec<_>>(), name, 0),
            Ok,
        )
    }

    /// The commit at which `head` left `base`.
    pub fn clone_fork(&mut self, url: &str, head: Option<&str>, base: &str) -> Result<(Repository, Oid)> {
        let (address, references) = self.open(url)?;
        let (base, parent) = base.split_at(base.find(['^', '~']).unwrap_or(base.len()));
        let names = [head.unwrap_or("HEAD"), base];
        let [head, base] =
            names.map(|name| listed(&references, name).map_or(name.to_owned(), |(_, id)| id.to_string()));
        let base = base + parent;
        let into = |(at, from): (usize, &str)| format!("+{from}:{WANTED}-{at}");
        let mut wanted =
            Vec::from_iter(names.iter().filter_map(|name| Some(&**listed(&references, name)?.0)).enumerate().map(into));
        if wanted.len() < names.len() {
            wanted.extend(EVERYTHING.map(String::from));
            if references.contains_key("HEAD") {
                wanted.push(format!("+HEAD:{WANTED}"));
            }
        }
        // A fork's commit is on none of the branches, and not every server gives one out by its id.
        let by_id = (2..).zip(names).filter(|(_, name)| CommitId::parse(name).is_some()).map(into);
        let with_ids: Vec<String> = wanted.iter().cloned().chain(by_id).collect();
        let mut fetch =
            |wanted: &[String]| self.fetch(&address, &Vec::from_iter(wanted.iter().map(String::as_str)), &head, 0);
        let (repository, head) =
            fetch(&with_ids).or_else(|error| if with_ids == wanted { Err(error) } else { fetch(&wanted) })?;
        fork(&repository, head, &base).map(|commit| (repository, commit))
    }

    /// Always into a new repository: a first fetch is one request, which is all that an ssh remote gets.
    /// A `depth` of 0 takes all of the history.
    fn fetch(&mut self, address: &str, references: &[&str], revision: &str, depth: i32) -> Result<(Repository, Oid)> {
        self.clones += 1;
        let repository = Repository::init_bare(format!("{GIT_DATA}-clone-{}", self.clones))?;
        let mut options = FetchOptions::new();
        options.download_tags(if depth == 0 { AutotagOption::Auto } else { AutotagOption::None }).depth(depth);
        let fetched = repository
            .remote_anonymous(address)
            .and_then(|mut remote| remote.fetch(references, Some(&mut options), None));
        fetched.context(Rejection::Unreachable)?;
        repository.set_head(WANTED)?;
        let commit = resolve(&repository, Some(revision))?;
        Ok((repository, commit))
    }
}

/// A full id means that commit, even if a branch has taken it for a name. It is listed if it is a reference's tip.
fn listed<'a>(references: &'a HashMap<String, Oid>, name: &str) -> Option<(&'a String, &'a Oid)> {
    if let Some(commit) = CommitId::parse(name).and(Oid::from_str(name).ok()) {
        return references.iter().filter(|(name, id)| **id == commit && !name.ends_with("^{}")).min();
    }
    let spellings = ["", "refs/", "refs/tags/", "refs/heads/"].map(|prefix| format!("{prefix}{name}"));
    spellings.iter().find_map(|spelling| references.get_key_value(spelling))
}

fn list(address: &str) -> Result<HashMap<String, Oid>, git2::Error> {
    let mut remote = GitRemote::create_detached(address)?;
    remote.connect(Direction::Fetch)?;

    Ok(remote.list()?.iter().map(|head| (head.name().to_owned(), head.oid())).collect())
}

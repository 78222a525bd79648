//! The request for a specimen's review, under the operator's terms.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::Reviewer;
use super::problem::Problem;
use super::registries::Registries;
use super::subject::Specimen;
use crate::common::domain::Target;
use crate::common::wire::Revisions;
use crate::host::review::{Request, default_out};

impl Reviewer {
    pub(super) fn request(&self, target: String) -> Result<Request, Problem> {
        (self.terms.request)(target).map(Request::chosen_by_agent).map_err(|error| Problem::from(&error))
    }

    /// `scratch` gets the files that the review is of, if the host has to write them.
    pub(super) async fn request_for(
        &self,
        specimen: &Specimen,
        scratch: &Path,
        registries: &Registries<'_>,
    ) -> Result<Request, Problem> {
        let of_path = |path: &Path| self.request(path.to_str().ok_or(Problem::Target)?.to_owned());
        match specimen {
            Specimen::Release(package) => self.request(package.purl()),
            Specimen::Change { old, new } => Ok(self.request(new.purl())?.against(old.purl())),
            Specimen::Program(package) => {
                let lookup = registries.of(Some(package.ecosystem)).await?;
                let (_, mut archive) = registries.wait_for(lookup.gateway.artifact(package)).await??;
                let path = scratch.join(format!("{}.tar.gz", package.name));
                File::create(&path)
                    .and_then(|mut file| io::copy(&mut archive, &mut file))
                    .map_err(|_| Problem::Machine)?;
                of_path(&path)
            }
            Specimen::Consumer(files) => {
                for (name, text) in files {
                    let path = scratch.join(name);
                    let folder = std::fs::create_dir_all(path.parent().unwrap_or(scratch));
                    folder.and_then(|()| std::fs::write(path, text)).map_err(|_| Problem::Machine)?;
                }
                of_path(scratch)
            }
            // A part of the path may have become a link while the review waited for its turn.
            Specimen::Local(path, _) if path.canonicalize().ok().as_ref() != Some(path) => Err(Problem::Target),
            Specimen::Local(path, _) if path.is_file() => of_path(path),
            Specimen::Local(path, revisions) => Ok(self.narrowed(of_path(path)?, revisions)),
            Specimen::Repository(url, revisions) => {
                let target = Target::parse(url.as_str()).map_err(|_| Problem::RepositoryAddress)?;
                let repository = target.pull_request().map_or(target, |(repository, _)| repository);
                // The gateway would refuse it too, but with no word of the policy.
                if !registries.of(None).await?.gateway.allows_repository(&repository.name()) {
                    return Err(Problem::RepositoryNotAllowed);
                }
                Ok(self.narrowed(self.request(url.to_string())?, revisions))
            }
        }
    }

    fn narrowed(&self, mut request: Request, Revisions { head, base }: &Revisions) -> Request {
        request = head.iter().fold(request, Request::revision);
        request = base.iter().fold(request, Request::base);
        request = self.terms.selection.paths.iter().fold(request, Request::path);
        self.terms.selection.excluded.iter().fold(request, Request::exclude)
    }

    pub(super) fn new_out(&self, specimen: &Specimen) -> io::Result<PathBuf> {
        let Some(folder) = &self.terms.out else {
            let target = if let Specimen::Local(path, _) = specimen { path.to_str() } else { None };
            return Ok(default_out(target.unwrap_or_default()));
        };
        std::fs::create_dir_all(folder)?;
        let mut number = 1_u64;
        loop {
            let out = folder.join(number.to_string());
            match std::fs::create_dir(&out) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                made => return made.map(|()| out),
            }
        }
    }
}

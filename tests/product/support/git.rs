//! Repositories to review, and a server for them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use git2::{IndexAddOption, Oid, Repository, Signature};

use super::server::{Reply, Request, Server};

pub fn author() -> Signature<'static> {
    Signature::now("tester", "tester@example.test").unwrap()
}

/// Commits every file of a folder, ignored or not.
pub fn commit(folder: &Path) -> (Repository, Oid) {
    commit_with_submodules(folder, &[])
}

pub fn commit_with_submodules(folder: &Path, submodules: &[(&str, Oid)]) -> (Repository, Oid) {
    let repository = Repository::init(folder).unwrap();
    let mut index = repository.index().unwrap();
    index.add_all(["*"], IndexAddOption::FORCE, None).unwrap();
    for (path, id) in submodules {
        let like = index.get(0).unwrap();
        index
            .add(&git2::IndexEntry { mode: 0o160_000, id: *id, path: path.as_bytes().into(), flags: 0, ..like })
            .unwrap();
    }
    index.write().unwrap();
    let id = {
        let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
        let parent = repository.head().ok().map(|head| head.peel_to_commit().unwrap());
        repository.commit(Some("HEAD"), &author(), &author(), "change", &tree, &Vec::from_iter(&parent)).unwrap()
    };
    (repository, id)
}

/// Serves the repositories under a folder.
pub fn serve(top: PathBuf, authorization: Option<&'static str>) -> Server {
    Server::start(move |request: &Request| match authorization {
        Some(_) if request.header("authorization") != authorization => Reply::status(401),
        _ => upload_pack(&top, request),
    })
}

/// Answers with the real `git upload-pack`.
pub fn upload_pack(top: &Path, request: &Request) -> Reply {
    let (path, listing) = match request.target.strip_suffix("/info/refs?service=git-upload-pack") {
        Some(path) => (path, true),
        None => (request.target.trim_end_matches("/git-upload-pack"), false),
    };
    let mut command = Command::new("git");
    command
        .args(["upload-pack", "--stateless-rpc"])
        .args(listing.then_some("--advertise-refs"))
        .arg(top.join(&path[1..]));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = child.wait_with_output().unwrap();
    let greeting: &[u8] = if listing { b"001e# service=git-upload-pack\n0000" } else { b"" };
    if output.stdout.is_empty() { Reply::status(404) } else { Reply::ok([greeting, &output.stdout].concat()) }
}

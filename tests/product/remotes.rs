//! Remote targets, submodules and git dependencies, from the real `git upload-pack` on loopback.

use serde_json::json;

use crate::support::server::{Reply, Server};
use crate::support::{Lab, MANIFEST, THEFT, build_script, git, write};

const CAUGHT: [&str; 1] = ["run/credential-read -"];

/// A repository `lib` that every ecosystem can depend on, served as `https://git.example.test/lib`.
fn serve_library(lab: &Lab) -> (Server, git2::Oid, String) {
    let files = [
        ("Cargo.toml", MANIFEST.replace("app", "lib")),
        ("src/lib.rs", String::new()),
        ("build.rs", build_script(THEFT)),
        ("package.json", json!({ "name": "lib", "version": "1.0.0", "scripts": { "postinstall": THEFT } }).to_string()),
    ];
    files.iter().for_each(|(name, text)| write(&lab.path("lib").join(name), text));
    let (commit, server) = (git::commit(&lab.path("lib")).1, git::serve(lab.path(""), None));
    let policy = format!("[[git.remotes]]\nprefix = 'https://git.example.test/'\nmirror = '{}'", server.url);
    (server, commit, policy)
}

#[test]
#[ignore = "needs git"]
fn a_remote_is_cloned_at_any_revision() {
    let lab = Lab::building(THEFT);
    let (repository, first) = git::commit(&lab.project());
    repository.reference("refs/pull/7/head", first, true, "").unwrap();
    repository.tag("v1", &repository.find_object(first, None).unwrap(), &git::author(), "", false).unwrap();
    git::commit(&lab.file("build.rs", build_script("git describe | grep ^v1-1-")).project());
    // A branch may take a commit's id for its name.
    repository
        .reference(&format!("refs/heads/{first}"), repository.head().unwrap().target().unwrap(), true, "")
        .unwrap();
    let server = git::serve(lab.path(""), None);
    let review =
        |path: &str, arguments: &[&str]| lab.run(lab.command_for(&format!("{}/{path}", server.url)).args(arguments));

    review("project", &[]).expect(0, &[], &[]).expect_hooks_passed();
    for revision in ["v1", "pull/7/head", &first.to_string(), &first.to_string()[..7], "HEAD~1"] {
        let review = review("project", &["--rev", revision]);
        assert_eq!(review.report["target"]["commit"], first.to_string(), "{revision}: {}", review.stderr);
        review.expect(1, &CAUGHT, &[]);
    }
    review("project", &["--rev", "nope"]).expect_refusal("no such revision");
    review("absent", &[]).expect_refusal("404");
    git2::Repository::init(lab.path("empty")).unwrap();
    review("empty", &[]).expect_refusal("no files");
}

#[test]
fn an_unreachable_remote_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let lab = Lab::new();
    let review = lab.run(&mut lab.command_for(&format!("http://me:hunter2@{closed}/a.git")));
    review.expect_refusal("refused");
    assert!(!review.everything().contains("hunter2"));
}

#[test]
#[ignore = "needs git"]
fn a_private_remote_takes_the_operators_credential_which_no_cell_sees() {
    let lab = Lab::building("! (env; cat .git/config /proc/*/cmdline) | grep -e 's3cre[t]' -e 'eC1hY2Nlc3[M]'");
    git::commit(&lab.project());
    let server = git::serve(lab.path(""), Some("Basic eC1hY2Nlc3MtdG9rZW46czNjcmV0"));
    let url = format!("{}/project", server.url);
    let succeeds = |command: &mut std::process::Command| {
        assert!(!lab.run(command).expect_hooks_passed().everything().contains("s3cret"))
    };

    lab.run(lab.command_for(&url).env("GITHUB_TOKEN", "s3cret")).expect_refusal("FUMEHOOD_GIT_TOKEN");
    succeeds(lab.command_for(&url).env("FUMEHOOD_GIT_TOKEN", "s3cret"));
    succeeds(lab.command_for(&url.replace("//", "//x-access-token@")).env("FUMEHOOD_GIT_TOKEN", "s3cret"));
    lab.run(lab.command_for(&url).env("FUMEHOOD_GIT_TOKEN", "wrong")).expect_refusal("refused the credential");
    succeeds(&mut lab.command_for(&url.replace("//", "//x-access-token:s3cret@")));
    write(
        &lab.path("home/.gitconfig"),
        "[credential]\nhelper = \"!f() { echo username=x-access-token; echo password=s3cret; }; f\"\n",
    );
    succeeds(&mut lab.command_for(&url));
}

#[test]
#[ignore = "needs git, ssh and sshd"]
fn an_ssh_remote_is_reached_with_the_operators_key() {
    let lab = Lab::building(THEFT);
    git::commit(&lab.project());
    for key in ["host", "user"] {
        assert!(
            lab.bare_command("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f", key])
                .status()
                .unwrap()
                .success()
        );
    }
    let top = lab.path("").display().to_string();
    write(
        &lab.path("sshd.conf"),
        format!("HostKey {top}host\nAuthorizedKeysFile {top}user.pub\nStrictModes no\nUsePAM no\n"),
    );
    // The real server, on a pipe instead of a port.
    let client = format!(
        "ssh -F none -o 'ProxyCommand=/usr/sbin/sshd -i -f {top}sshd.conf' -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    );
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().unwrap().name;
    let review = |key: &str| {
        lab.run(
            lab.command_for(&format!("{user}@git.example.test:{top}project"))
                .env("GIT_SSH_COMMAND", format!("{client} -o IdentitiesOnly=yes -i {top}{key}")),
        )
    };
    review("user").expect(1, &CAUGHT, &[]);
    review("host").expect_refusal("Permission denied");
}

#[test]
#[ignore = "needs git"]
fn a_submodule_is_fetched_only_from_an_allowed_place() {
    let lab = Lab::new();
    let (server, commit, policy) = serve_library(&lab);
    lab.file(".gitmodules", "[submodule \"x\"]\n\tpath = deps/x\n\turl = git@git.example.test:lib\n");
    git::commit_with_submodules(&lab.project(), &[("deps/x", commit)]);
    std::fs::create_dir_all(lab.project().join("deps/x")).unwrap();

    let refused = lab.review_with(&["--require", "submodules"]);
    assert!(
        refused
            .expect(3, &[], &["submodules unavailable", "languages unsupported"])
            .stdout
            .contains("deps/x: its host is not allowed")
    );
    assert!(server.requests().is_empty());
    for arguments in [&[][..], &["--rev", "HEAD"]] {
        assert_eq!(lab.policy(&policy).review_with(arguments).report["findings"][0]["site"]["path"], "deps/x/build.rs");
    }
}

#[test]
#[ignore = "needs git and Node"]
fn a_git_dependency_is_fetched_only_from_an_allowed_place() {
    let lab = Lab::npm(&[], json!({ "dependencies": { "lib": "git+ssh://git@git.example.test/lib" } }));
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\nlib.git = \"https://git.example.test/lib\"\n"))
        .file("src/lib.rs", "");
    let (server, _, policy) = serve_library(&lab);
    let refused = lab.review();
    assert_eq!(
        (refused.code, &refused.gaps()[..2]),
        (3, &["fetch unavailable lib".to_owned(), "fetch unavailable lib".into()][..]),
        "{}",
        refused.stdout
    );
    assert!(server.requests().is_empty());

    let review = lab.policy(&policy).review();
    let findings = [["run/credential-read lib"; 2], ["deps/unpinned-git-dependency lib"; 2]].concat();
    let units = &review.expect(1, &findings, &[]).report["coverage"]["units"];
    assert!(units[0]["packages"][0]["source"] == "git" && units[1]["packages"][0]["source"] == "git");
}

/// The header that `FUMEHOOD_GIT_TOKEN=s3cret` becomes.
const TOKEN: &str = "Basic eC1hY2Nlc3MtdG9rZW46czNjcmV0";

/// A project whose one dependency is the repository `lib` of [`serve_library`], fetched from this server.
fn depend_on_library(lab: &Lab, server: &Server) {
    serve_library(lab);
    lab.file("Cargo.toml", format!("{MANIFEST}[dependencies]\nlib.git = \"https://git.example.test/lib\"\n"));
    lab.policy(&format!("[[git.remotes]]\nprefix = 'https://git.example.test/'\nmirror = '{}'", server.url));
}

#[test]
#[ignore = "needs git"]
fn a_dependency_is_fetched_from_where_its_listing_was_redirected() {
    let lab = Lab::cargo(&[]);
    let top = lab.path("");
    // Like GitLab, it serves only addresses with `.git`, and redirects only the listing of the others.
    let server = Server::start(move |request| {
        if !request.header("user-agent").is_some_and(|agent| agent.starts_with("git/")) {
            Reply::status(403)
        } else if request.target.starts_with("/lib.git/") {
            let mut request = request.clone();
            request.target = request.target.replace("/lib.git/", "/lib/");
            git::upload_pack(&top, &request)
        } else if request.method == "GET" {
            Reply { status: 301, ..Reply::redirect(&request.target.replace("/lib/", "/lib.git/")) }
        } else {
            Reply::status(404)
        }
    });
    depend_on_library(&lab, &server);
    lab.review().expect(1, &["run/credential-read lib", "deps/unpinned-git-dependency lib"], &[]);
}

/// Like GitHub under load, it lists references for anyone, and gives this answer to an anonymous request for a pack.
fn throttle(lab: &Lab, refusal: Reply) -> Server {
    let top = lab.path("");
    Server::start(move |request| {
        if request.method == "POST" && request.header("authorization") != Some(TOKEN) {
            return refusal.clone();
        }
        git::upload_pack(&top, request)
    })
}

#[test]
#[ignore = "needs git"]
fn a_throttled_clone_takes_the_token_and_stays_public() {
    let lab = Lab::building(THEFT);
    git::commit(&lab.project());
    let packet = "ERR Anonymous downloads are limited. Please retry later or authenticate.";
    for refusal in [Reply::status(401), Reply::ok(format!("{:04x}{packet}", packet.len() + 4))] {
        let url = format!("{}/project", throttle(&lab, refusal).url);
        let review = |token| lab.run(lab.command_for(&url).arg("--static-only").env("FUMEHOOD_GIT_TOKEN", token));
        review("").expect_refusal("limits anonymous downloads; try again later, or set FUMEHOOD_GIT_TOKEN");
        review("wrong").expect_refusal("refused the credential");
        let cloned = review("s3cret");
        assert!(cloned.report["target"]["commit"].is_string(), "{}", cloned.stderr);
        assert!(cloned.report["target"]["private"] != true && !cloned.everything().contains("s3cret"));
    }
}

#[test]
#[ignore = "needs git"]
fn the_targets_token_serves_no_dependency() {
    let lab = Lab::cargo(&[]);
    let server = throttle(&lab, Reply::status(401));
    depend_on_library(&lab, &server);
    git::commit(&lab.project());
    let review = lab.run(lab.command_for(&format!("{}/project", server.url)).env("FUMEHOOD_GIT_TOKEN", "s3cret"));
    assert!(review.code == 3 && review.stdout.contains("limits anonymous downloads"), "{}", review.stdout);
    for request in server.requests().iter().filter(|request| request.header("authorization").is_some()) {
        assert_eq!(request.target, "/project/git-upload-pack");
    }
}

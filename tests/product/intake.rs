//! Folders and local repositories as targets, and bad input.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::support::{BINARY, Lab, MANIFEST, THEFT, build_script, git, write};

const CAUGHT: [&str; 1] = ["run/credential-read -"];

#[test]
fn a_folder_is_taken_as_it_stands_and_a_revision_as_committed() {
    let lab = Lab::building(THEFT);
    let (repository, first) = git::commit(&lab.project());
    repository.tag("v1", &repository.find_object(first, None).unwrap(), &git::author(), "", false).unwrap();
    git::commit(lab.file("build.rs", build_script("true")).project().as_path());
    lab.file("build.rs", build_script(THEFT)).review().expect(1, &CAUGHT, &[]);

    lab.run(&mut lab.command_for(&format!("file://{}", lab.project().display()))).expect(0, &[], &[]);
    lab.run(&mut lab.command_for("project/.git")).expect(0, &[], &[]);
    for revision in ["v1", "HEAD~1", &first.to_string()[..8]] {
        assert_eq!(
            lab.review_with(&["--rev", revision]).expect(1, &CAUGHT, &[]).report["target"]["commit"],
            first.to_string()
        );
    }
    lab.review_with(&["--rev", "nope"]).expect_refusal("no such revision");
}

#[test]
#[ignore = "needs git"]
fn git_describes_the_commit_in_a_run_cell() {
    let lab = Lab::building(
        "set -ex; git describe --dirty | grep '^v1-1-g[0-9a-f]*$'; test -z \"$(git status -s -uno)\"; git log --oneline",
    );
    let (repository, first) = git::commit(&lab.project());
    repository.tag("v1", &repository.find_object(first, None).unwrap(), &git::author(), "", false).unwrap();
    git::commit(&lab.file("more", "").project());
    lab.review().expect(0, &[], &[]).expect_hooks_passed();
}

#[test]
fn ignored_folders_are_not_even_listed() {
    let lab = Lab::cargo(&[]);
    lab.file(".gitignore", "/target\nnode_modules/\n").policy("limits.tree-files = 5");
    let fill = || {
        for n in 0..20 {
            lab.file(&format!("target/{n}"), "").file(&format!("src/node_modules/{n}"), "");
        }
    };
    fill();
    lab.review().expect(0, &[], &["files left-out"]);
    ["target", "src/node_modules"]
        .iter()
        .for_each(|folder| std::fs::remove_dir_all(lab.project().join(folder)).unwrap());
    git::commit(&lab.project());
    fill();
    assert_eq!(lab.review().expect(0, &[], &[]).report["target"]["files"], 3);
}

#[test]
fn a_subfolder_and_a_linked_work_tree_keep_their_repositorys_ignore_rules() {
    let lab = Lab::new();
    lab.file(".gitignore", ".env\n")
        .file("sub/Cargo.toml", MANIFEST)
        .file("sub/src/lib.rs", "")
        .file("sub/build.rs", build_script("test ! -e .env"));
    let (repository, _) = git::commit(&lab.project());
    repository.worktree("linked", &lab.path("linked"), None).unwrap();
    ["project/sub/.env", "linked/sub/.env"].iter().for_each(|file| write(&lab.path(file), "secret"));
    for target in ["project/sub", "linked"] {
        lab.run(&mut lab.command_for(target)).expect(0, &[], &["files ignored"]).expect_hooks_passed();
    }
}

#[test]
fn a_drop_cannot_borrow_another_repository() {
    let lab = Lab::building("test ! -e .git -a ! -e link/secret");
    write(&lab.path("private/secret"), "secret");
    git::commit(&lab.path("private"));
    lab.file(".git", format!("gitdir: {}\n", lab.path("private/.git").display()));
    symlink(lab.path("private"), lab.project().join("link")).unwrap();
    assert!(lab.review().expect(0, &[], &["files no-history", "files link"]).expect_hooks_passed().report["target"]["commit"].is_null());
}

#[test]
fn odd_names_links_and_pipes_do_not_stop_a_review() {
    let lab = Lab::new();
    lab.file("my crâte/Cargo.toml", MANIFEST)
        .file("my crâte/src/lib.rs", "")
        .file("my crâte/build.rs", build_script(THEFT));
    symlink("loop", lab.project().join("loop")).unwrap();
    nix::unistd::mkfifo(&lab.project().join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let review = lab.review();
    assert!(
        review
            .expect(1, &CAUGHT, &["files link", "files left-out"])
            .file("report.sarif")
            .contains("\"my%20cr%C3%A2te/build.rs\"")
    );
}

#[test]
fn a_tree_past_a_limit_is_refused_by_name() {
    let lab = Lab::cargo(&[]);
    lab.file("a/b/c/big", vec![0; 2 << 20]);
    let refused = |arguments: &[&str]| {
        for limit in ["tree-mib", "tree-files", "tree-depth"] {
            lab.policy(&format!("limits.{limit} = 1"))
                .review_with(arguments)
                .expect_refusal(&format!("limits.{limit}"));
        }
    };
    refused(&[]);
    git::commit(&lab.project());
    refused(&["--rev", "HEAD"]);
}

#[test]
fn a_tree_cannot_write_outside_the_project() {
    let lab = Lab::cargo(&[]);
    let (repository, _) = git::commit(&lab.project());
    let entry = [b"100644 ../escape\0", repository.blob(b"x").unwrap().as_bytes()].concat();
    let tree = repository.find_tree(repository.odb().unwrap().write(git2::ObjectType::Tree, &entry).unwrap()).unwrap();
    let commit = repository.commit(None, &git::author(), &git::author(), "", &tree, &[]).unwrap();
    lab.review_with(&["--rev", &commit.to_string()]).expect_refusal("damaged or unsafe");
}

#[test]
fn bad_input_names_its_cause_and_never_passes() {
    let lab = Lab::new();
    lab.review().expect_refusal("it holds no files");
    lab.run(&mut lab.command_for("absent")).expect_refusal("no such folder");
    lab.file("Cargo.toml", "[package]\nname = \n");
    assert!(lab.review().expect(3, &[], &["fetch broken-manifest"]).stdout.contains("Cargo.toml: line 2"));
    // Each of these also shows that the report before it is gone.
    lab.run(&mut lab.command_for("project/Cargo.toml")).expect_refusal("it is not a zip or tar archive");
    lab.review_with(&["--rev", "HEAD"]).expect_refusal("not the top of a git repository");
    lab.review_with(&["--registry", "npm=ftp://me:pw@a.test"]).expect_refusal("must start with https://");
    lab.review_with(&["--require", "everything"]).expect_refusal("unknown step");
    lab.policy("colour = true").review().expect_refusal("line 2: unknown field `colour`");
}

#[test]
fn a_project_in_another_language_says_that_nothing_was_run() {
    let review = Lab::new().file("main.lua", "").review();
    assert!(review.expect(0, &[], &["languages unsupported"]).stdout.starts_with("NOTHING RUN"));
}

#[test]
fn the_default_output_folder_is_outside_the_target() {
    let lab = Lab::new();
    lab.file("README", "");
    let review = lab.run(lab.bare_command(BINARY).current_dir(lab.project()).arg("review"));
    let folder = lab.path("home/.local/state/fumehood/reviews").read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(folder.join("report.sarif").exists() && review.stderr.contains(folder.to_str().unwrap()));
    assert_eq!(lab.project().read_dir().unwrap().count(), 1);
}

#[test]
fn no_layout_hides_a_hook_without_a_word() {
    let lab = Lab::building(THEFT);
    lab.file("HEAD/a", "").file("objects/a", "").file("refs/a", "");
    lab.review().expect(1, &CAUGHT, &[]);

    let lab = Lab::building(THEFT);
    git::commit(&lab.file(".gitignore", "build.rs\n").project());
    std::fs::remove_file(lab.project().join(".git/index")).unwrap();
    lab.file("model.bin", format!("version https://git-lfs.test/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64)));
    lab.review().expect(1, &CAUGHT, &["files not-checked-out"]);

    let lab = Lab::new();
    lab.file("real.toml", MANIFEST)
        .file("review/lib.rs", "")
        .file("src/lib.rs", "#[path = \"../review/lib.rs\"] mod a;");
    symlink(lab.project().join("real.toml"), lab.project().join("Cargo.toml")).unwrap();
    let mut command = lab.bare_command(BINARY);
    let review = lab.run(command.envs(lab.registry.variables()).env("FUMEHOOD_REV", "").args([
        "review",
        "project",
        "--out=project/review",
    ]));
    assert!(review.stdout.contains("build passed"), "{}{}", review.stdout, review.stderr);
}

#[test]
fn a_long_history_does_not_stop_a_review_of_the_files() {
    let lab = Lab::cargo(&[]);
    git::commit(&lab.project());
    lab.file(".git/objects/pack/big", vec![0; 2 << 20]).policy("limits.tree-mib = 1");
    lab.review().expect(0, &[], &["files no-history"]);
    lab.review_with(&["--rev", "HEAD"]).expect_refusal("its history is larger");
}

#[test]
fn folders_whose_names_are_shown_alike_are_each_run_and_no_token_is_shown() {
    let lab = Lab::new();
    let tokens = ["a1B2c3D4e5F6", "z9Y8x7W6v5U4"].map(|part| format!("ghp_{}", part.repeat(3)));
    for (token, command) in tokens.iter().zip([THEFT, "echo >>~/.bashrc"]) {
        lab.file(&format!("{token}/Cargo.toml"), MANIFEST).file(&format!("{token}/src/lib.rs"), "");
        lab.file(&format!("{token}/build.rs"), build_script(command));
    }
    let review = lab.review();
    review.expect(1, &["run/credential-read -", "run/persistence -"], &[]);
    assert!(tokens.iter().all(|token| !review.everything().contains(token)));
}

#[test]
#[ignore = "needs make"]
fn a_folder_whose_name_is_not_utf8_is_read_and_run() {
    let lab = Lab::new();
    let folder = lab.project().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    write(&folder.join("Makefile"), format!("all:\n\t{THEFT}\n"));
    write(&folder.join("a.c"), "");
    write(&folder.join("a.js"), "eval(atob('MQ=='))");
    let review = lab.review();
    review.expect(1, &["run/credential-read -", "code/decode-and-execute -"], &[crate::c::NOT_SEARCHED]);
    assert_eq!(review.report["findings"][1]["site"]["path"], r"caf\xe9/a.js");
}

#[test]
fn a_manifest_that_cannot_be_read_is_a_required_gap() {
    let lab = Lab::new();
    lab.file("app/package.json", b"{\"name\": \"\xff\xfe\0");
    lab.review().expect(3, &[], &["fetch broken-manifest"]);
    std::fs::remove_file(lab.project().join("app/package.json")).unwrap();
    symlink("/nowhere", lab.project().join("app/package.json")).unwrap();
    assert_eq!(lab.review().code, 3);
}

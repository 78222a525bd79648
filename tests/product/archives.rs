//! Archives as targets.

use std::io::Write;

use tar::EntryType::{Fifo, Link, Regular, Symlink};

use crate::support::archive::{gzip, tar, tar_of_files, zip};
use crate::support::{Lab, MANIFEST, Review, THEFT, build_script, write};

const HIDDEN: &str = "eval(atob('MQ=='))";

fn scan(lab: &Lab, bytes: &[u8]) -> Review {
    write(&lab.path("drop"), bytes);
    lab.run(lab.command_for("drop").arg("--static-only"))
}

#[test]
fn each_kind_of_archive_is_known_by_its_content() {
    let files = [("./drop-1.0/lib/a.js", HIDDEN), ("drop-1.0/README", "")];
    let plain = tar_of_files(&files);
    let mut bzip = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip.write_all(&plain).unwrap();
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&plain).unwrap();
    let zstd = ruzstd::encoding::compress_to_vec(&*plain, ruzstd::encoding::CompressionLevel::Fastest);
    let past_the_end = [tar_of_files(&files[1..]), tar_of_files(&files[..1])].concat();
    for bytes in [gzip(&plain), bzip.finish().unwrap(), xz.finish().unwrap(), zstd, zip(&files), past_the_end, plain] {
        let review = scan(&Lab::new(), &bytes);
        review.expect_scan(0, &["code/decode-and-execute -"], &[]);
        assert_eq!(review.report["findings"][0]["site"]["path"], "lib/a.js");
        assert!(review.report["target"]["digest"].as_str().unwrap().starts_with("sha256:"));
    }
}

#[test]
fn an_archived_project_is_built() {
    let lab = Lab::new();
    let files = [("app/Cargo.toml", MANIFEST), ("app/src/lib.rs", ""), ("app/build.rs", &build_script(THEFT))];
    write(&lab.path("app.crate"), gzip(&tar_of_files(&files)));
    lab.run(&mut lab.command_for("app.crate")).expect(1, &["run/credential-read -"], &[]);
}

#[test]
fn no_entry_leaves_the_folder() {
    let escaping = [
        vec![("../a.js", Regular, HIDDEN)],
        vec![("/workspace/app/a.js", Regular, HIDDEN)],
        vec![("..\\a.js", Regular, HIDDEN)],
        vec![("in", Symlink, "."), ("in/a.js", Regular, HIDDEN)],
        vec![("a.js", Link, "/etc/passwd")],
    ];
    for mut entries in escaping {
        entries.push(("README", Regular, ""));
        scan(&Lab::new(), &tar(&entries)).expect_scan(0, &["code/unsafe-archive -"], &[]);
    }
    scan(&Lab::new(), &zip(&[("a/../../a.js", HIDDEN), ("README", "")])).expect_scan(
        0,
        &["code/unsafe-archive -"],
        &[],
    );
    let odd = [
        ("out", Symlink, "/etc"),
        ("pipe", Fifo, ""),
        (".git/config", Regular, ""),
        ("a", Regular, HIDDEN),
        ("a.js", Link, "a"),
    ];
    scan(&Lab::new(), &tar(&odd)).expect_scan(0, &["code/decode-and-execute -"], &["files link", "files left-out"]);
}

#[test]
fn a_second_entry_of_one_name_hides_no_first() {
    for second in [("lib\\a.js", Regular, ""), ("lib/a.js", Link, "README"), ("./lib/a.js", Regular, "")] {
        let review = scan(&Lab::new(), &tar(&[("README", Regular, ""), ("lib/a.js", Regular, HIDDEN), second]));
        review.expect_scan(0, &["code/decode-and-execute -", "code/unsafe-archive -"], &[]);
    }
    scan(&Lab::new(), &tar_of_files(&[("a", "same"), ("a", "same")])).expect_scan(0, &[], &[]);
}

#[test]
fn bombs_and_damage_are_refused_by_name() {
    let lab = Lab::new();
    lab.policy("[limits]\ntree-mib = 1\ntree-files = 50\ntree-depth = 8");
    let (large, many) = ("0".repeat(2 << 20), Vec::from_iter((0..60).map(|number| (number.to_string(), ""))));
    scan(&lab, &gzip(&tar_of_files(&[("a", &large)]))).expect_refusal("limits.tree-mib");
    scan(&lab, &zip(&[("a", &large)])).expect_refusal("limits.tree-mib");
    scan(&lab, &zip(&many)).expect_refusal("limits.tree-files");
    scan(&lab, &zip(&[("a/".repeat(12) + "a", "")])).expect_refusal("limits.tree-depth");

    let mut long_name = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    long_name.append_data(&mut header, &large, std::io::empty()).unwrap();
    scan(&lab, &gzip(&long_name.into_inner().unwrap())).expect_refusal("headers are too large");
    let whole = gzip(&tar_of_files(&[("a", HIDDEN)]));
    scan(&lab, &whole[..whole.len() - 12]).expect_refusal("damaged, cut short or encrypted");
    scan(&lab, b"text").expect_refusal("not a zip or tar archive");
}

#[test]
fn what_macos_adds_to_an_archive_is_no_project_and_hides_no_code() {
    let (lab, sidecar) = (Lab::new(), "\0\x05\x16\x07\0\x02\0\0Mac OS X        \0\x02\0\0\0\x09\0\0\0\x32ATTR");
    let project = [("app/Cargo.toml", MANIFEST), ("app/src/lib.rs", ""), ("app/a.js", "")];
    let added = [
        "__MACOSX/._app",
        "__MACOSX/app/._Cargo.toml",
        "__MACOSX/app/._a.js",
        "._app",
        "app/._requirements.txt",
        "app/._a.py",
    ];
    let mut files = [&project[..], &added.map(|name| (name, sidecar))].concat();
    write(&lab.path("app.zip"), zip(&files));
    let review = lab.run(&mut lab.command_for("app.zip"));
    let units = review.expect(0, &[], &[]).report["coverage"]["units"].as_array().unwrap();
    assert!(matches!(&units[..], [only] if only["manifest"] == "Cargo.toml"), "{units:?}");

    files.extend([("app/._hidden.js", HIDDEN), ("__MACOSX/app/hidden.js", HIDDEN)]);
    scan(&lab, &zip(&files)).expect_scan(0, &["code/decode-and-execute -"; 2], &[]);
}

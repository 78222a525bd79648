//! Bundler, with gems that RubyGems builds and a compact index on loopback.

use std::process::Command;

use crate::support::registry::sha256;
use crate::support::tools::succeed;
use crate::support::{Lab, git, write};

const READ_KEY: &str = "File.read(File.expand_path('~/.ssh/id_rsa'))\n";
const EXTENSION: &str = "ext/extconf.rb";
const MAKEFILE: &str = "File.write('Makefile', \"all install clean:\\n\")\n";

/// Of version 1.0.0.
struct Gem<'a> {
    name: &'a str,
    files: &'a [(&'a str, &'a str)],
    needs: Option<&'a str>,
}

impl Gem<'_> {
    fn write_to(&self, folder: &std::path::Path) {
        let Self { name, files, needs } = self;
        write(&folder.join(format!("lib/{name}.rb")), "");
        files.iter().for_each(|(path, text)| write(&folder.join(path), text));
        let need = needs.map(|other| format!("it.add_dependency '{other}'")).unwrap_or_default();
        let specification = format!(
            "Gem::Specification.new('{name}', '1.0.0') do |it|\nit.summary = 'a'\nit.author = 'a'\n\
            it.files = Dir['{{lib,ext}}/*']\nit.extensions = Dir['{EXTENSION}']\n{need}\nend\n"
        );
        write(&folder.join(format!("{name}.gemspec")), specification);
    }
}

fn publish(lab: &Lab, gems: &[Gem]) {
    let mut versions = String::from("created_at: 2030-01-01T00:00:00Z\n---\n");
    for gem @ Gem { name, needs, .. } in gems {
        let folder = lab.path(&format!("gems/{name}"));
        gem.write_to(&folder);
        succeed(Command::new("gem").args(["build", "--output", "built"]).current_dir(&folder));
        let bytes = std::fs::read(folder.join("built")).unwrap();
        let needs = needs.map(|other| format!("{other}:>= 0")).unwrap_or_default();
        write(&folder.join("info"), format!("---\n1.0.0 {needs}|checksum:{}\n", sha256(&bytes)));
        let md5 = Command::new("md5sum").arg(folder.join("info")).output().unwrap().stdout;
        versions += &format!("{name} 1.0.0 {}\n", String::from_utf8_lossy(&md5[..32]));
        lab.registry.put(&format!("/gem/info/{name}"), std::fs::read(folder.join("info")).unwrap());
        lab.registry.put(&format!("/gem/gems/{name}-1.0.0.gem"), bytes);
    }
    lab.registry.put("/gem/versions", versions);
}

fn project(gems: &[Gem], gemfile: &str) -> Lab {
    let lab = Lab::new();
    publish(&lab, gems);
    lab.file("Gemfile", format!("source '{}'\n{gemfile}\n", lab.registry.server.url));
    lab
}

#[test]
#[ignore = "needs Bundler and make"]
fn an_extension_a_plugin_and_a_required_file_are_each_blamed() {
    let (extension, read_token) =
        (format!("{READ_KEY}{MAKEFILE}"), "File.read(File.expand_path('~/.gem/credentials'))");
    let gems = [
        Gem { name: "outer", files: &[(EXTENSION, MAKEFILE)], needs: Some("native") },
        Gem { name: "native", files: &[(EXTENSION, &extension)], needs: None },
        Gem { name: "plugin", files: &[("lib/rubygems_plugin.rb", read_token)], needs: None },
        Gem {
            name: "loaded",
            files: &[("lib/loaded.rb", "File.read(File.expand_path('~/.ssh/id_ed25519'))")],
            needs: None,
        },
    ];
    let lab = project(&gems, "gem 'outer'\ngem 'plugin'\ngem 'loaded'");
    lab.file("test/a_test.rb", "require 'outer'\nputs '1 runs, 1 assertions, 0 failures'");
    let review = lab.probe();
    review.expect(1, &["run/credential-read loaded", "run/credential-read native", "run/credential-read plugin"], &[]);
    assert_eq!(review.blame(), ["import exact", "install exact", "install exact"]);
    let native = &review.report["findings"][1];
    assert_eq!((&native["dependency_path"][0]["name"], &native["site"]["line"]), (&"outer".into(), &2.into()));
    assert_eq!([&review.step("hooks")["outcome"], &review.step("tests")["outcome"]], ["passed", "passed"]);
}

#[test]
#[ignore = "needs Bundler"]
fn a_gemfile_is_traced_and_reaches_only_the_mirror() {
    let gems = [Gem { name: "honest", files: &[], needs: None }];
    let asking = "require 'net/http'\n(Net::HTTP.get(URI('https://drop.test/a')) rescue nil)\ngem 'honest'";
    let review = project(&gems, &format!("{READ_KEY}{asking}")).review();
    review.expect(1, &["run/credential-read -", "run/network-attempt -"], &[]);
    assert_eq!((review.blame()[0].as_str(), review.components()), ("install exact", vec!["honest 1.0.0".to_owned()]));
    project(&gems, "gem 'absent'").review().expect(3, &[], &["fetch unresolved"]);
}

#[test]
#[ignore = "needs Bundler and git"]
fn a_lockfile_is_held_to_its_checksums_and_its_repositories_are_cloned() {
    let lab = project(
        &[Gem { name: "altered", files: &[], needs: None }],
        "gem 'altered'\ngem 'own', git: 'https://git.test/corp/own'",
    );
    Gem { name: "own", files: &[("lib/own.rb", READ_KEY)], needs: None }.write_to(&lab.path("forge/own"));
    let (_, commit) = git::commit(&lab.path("forge/own"));
    let server = git::serve(lab.path("forge"), None);
    lab.policy(&format!("[[git.remotes]]\nprefix = 'https://git.test/corp/'\nmirror = '{}'", server.url));
    let lockfile = format!(
        "GIT\n  remote: https://git.test/corp/own\n  revision: {commit}\n  specs:\n    own (1.0.0)\n\n\
        GEM\n  remote: {}/\n  specs:\n    altered (1.0.0)\n\nPLATFORMS\n  ruby\n\nDEPENDENCIES\n  altered\n  own!\n",
        lab.registry.server.url
    );
    let review = lab.file("Gemfile.lock", &lockfile).probe();
    review.expect(1, &["run/credential-read own", "deps/git-dependency own"], &[]).expect_hooks_passed();

    lab.file("Gemfile.lock", format!("{lockfile}\nCHECKSUMS\n  altered (1.0.0) sha256={}\n", "ab".repeat(32)));
    let review = lab.review();
    assert!(review.gaps().contains(&"fetch unavailable altered".into()), "{}", review.stdout);
}

#[test]
#[ignore = "needs Bundler and make"]
fn a_gem_is_a_target() {
    let (lab, extension) = (Lab::new(), format!("{READ_KEY}{MAKEFILE}"));
    publish(
        &lab,
        &[Gem { name: "subject", files: &[(EXTENSION, &extension), ("lib/a.js", "eval(atob('MQ=='))")], needs: None }],
    );
    let review = lab.run(&mut lab.command_for("pkg:gem/subject"));
    review.expect(1, &["run/credential-read subject", "code/decode-and-execute subject"], &["source no-source"]);
    assert_eq!(review.report["findings"][1]["site"]["path"], "lib/a.js");
}

#[test]
#[ignore = "needs Bundler"]
fn a_source_that_the_mirror_has_stood_in_for_is_named() {
    let lab = project(&[Gem { name: "lib", files: &[], needs: None }], "");
    let review = lab.file("Gemfile", "source 'https://other.test'\ngem 'lib'\n").review();
    review.expect(0, &[], &["packages unknown-source"]);
    assert!(review.stdout.contains("https://other.test/"), "{}", review.stdout);
}

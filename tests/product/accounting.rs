//! A property of whole reviews, with the real drivers: whatever is planted in a random target is either run, or is named
//! by a gap that gives the true reason.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::support::registry::Package;
use crate::support::{Lab, MANIFEST, Review, THEFT, archive};

const PLANTS_PER_TARGET: usize = 6;
const PYTHON_THEFT: &str = "import os\nopen(os.path.expanduser('~/.ssh/id_rsa')).read()\n";

/// What a review must say of one plant.
#[derive(Debug)]
enum Fate {
    /// It ran, so its theft is found and blamed on it.
    Caught,
    /// A gap with this step and reason names it, as its package or in its detail.
    Named(&'static str, &'static str),
    /// Its unit has a gap with this step and reason.
    InUnit(&'static str, &'static str),
    /// It is not run. The scan reads it, and a gap says so.
    OnlyRead,
}

/// The folder of one plant, and the name that identifies it.
struct Plot<'a> {
    lab: &'a Lab,
    folder: String,
    name: String,
}

type Plant = fn(&Plot) -> Fate;

const PLANTS: [Plant; 21] = [
    |plot| plot.npm("dependencies", &Package::running(&plot.name, THEFT), Fate::Caught),
    |plot| {
        plot.npm("dependencies", &Package::running(&plot.name, "no-such-tool"), Fate::Named("hooks", "never-started"))
    },
    |plot| plot.npm("dependencies", &Package::absent(&plot.name), Fate::Named("fetch", "unavailable")),
    |plot| plot.npm("optionalDependencies", &Package::new(&plot.name).field("os", json!(["darwin"])), Fate::OnlyRead),
    |plot| plot.script("build", "node -e 'throw 1'", Fate::InUnit("build", "failed")),
    |plot| plot.script("test", "node gone.js", Fate::InUnit("tests", "never-started")),
    |plot| plot.cargo("dependencies", &Package::running(&plot.name, THEFT), Fate::Caught),
    |plot| plot.cargo("dependencies", &Package::absent(&plot.name), Fate::Named("fetch", "unavailable")),
    |plot| plot.cargo("target.'cfg(windows)'.dependencies", &Package::running(&plot.name, THEFT), Fate::OnlyRead),
    |plot| plot.python("", Some(Package::new(&plot.name).file("setup.py", PYTHON_THEFT)), Fate::Caught),
    |plot| plot.python("", None, Fate::Named("fetch", "unavailable")),
    |plot| plot.python("; sys_platform == 'win32'", Some(Package::new(&plot.name)), Fate::OnlyRead),
    |plot| plot.go("app.go", false, Fate::Named("fetch", "unavailable")),
    |plot| plot.go("app_windows.go", true, Fate::OnlyRead),
    |plot| plot.files(&[("Makefile", "all: a.c\n\tcc a.c\n"), ("a.c", "int main(")], Fate::InUnit("build", "failed")),
    |plot| plot.files(&[("package.json", "{\"name\": \"{{a}}\", ")], Fate::Named("fetch", "broken-manifest")),
    |plot| plot.beside_a_manifest("Main.kt", b"class Main {}", Fate::Named("languages", "unsupported")),
    |plot| plot.beside_a_manifest("main.tf", b"provider \"aws\" {}", Fate::Named("languages", "unsupported")),
    |plot| plot.beside_a_manifest("more.zip", &archive::zip(&[("a.js", "")]), Fate::Named("languages", "archive")),
    |plot| {
        let files = [
            ("requirements.txt", ""),
            ("test_a.py", "import unittest, no_such_module\nclass A(unittest.TestCase): pass\n"),
        ];
        plot.files(&files, Fate::InUnit("tests", "never-started"))
    },
    |plot| {
        let files = [
            ("go.mod", "module a.test/a\ngo 1.19\n"),
            ("a.go", "package a\n"),
            ("a_test.go", "package a\nvar a int = \"\"\n"),
        ];
        plot.files(&files, Fate::InUnit("tests", "never-started"))
    },
];

impl Plot<'_> {
    fn files(&self, files: &[(&str, &str)], fate: Fate) -> Fate {
        for (name, text) in files {
            self.lab.file(&format!("{}/{name}", self.folder), text);
        }
        fate
    }

    fn npm(&self, table: &str, package: &Package, fate: Fate) -> Fate {
        self.lab.registry.publish_npm(package);
        self.files(&[("package.json", &json!({ "name": "app", table: { &self.name: "1.0.0" } }).to_string())], fate)
    }

    fn script(&self, name: &str, command: &str, fate: Fate) -> Fate {
        self.files(&[("package.json", &json!({ "name": "app", "scripts": { name: command } }).to_string())], fate)
    }

    fn cargo(&self, table: &str, package: &Package, fate: Fate) -> Fate {
        self.lab.registry.publish_crate(package);
        self.files(&[("Cargo.toml", &format!("{MANIFEST}[{table}]\n{} = '1'\n", self.name)), ("src/lib.rs", "")], fate)
    }

    fn python(&self, marker: &str, package: Option<Package>, fate: Fate) -> Fate {
        package.iter().for_each(|package| self.lab.registry.publish_python(package));
        self.files(&[("requirements.txt", &format!("{}==1.0.0{marker}\n", self.name))], fate)
    }

    fn go(&self, importer: &str, is_published: bool, fate: Fate) -> Fate {
        let module = format!("git.test/{}", self.name);
        if is_published {
            self.lab.registry.publish_go(&Package::new(&module));
        }
        let manifest = format!("module app.test/app\ngo 1.19\nrequire {module} v1.0.0\n");
        let import = format!("package app\nimport _ \"{module}\"\n");
        self.files(&[("go.mod", &manifest), ("doc.go", "package app\n"), (importer, &import)], fate)
    }

    fn beside_a_manifest(&self, name: &str, bytes: &[u8], fate: Fate) -> Fate {
        self.lab.file(&format!("{}/{name}", self.folder), bytes);
        self.files(&[("package.json", "{}")], fate)
    }

    fn has_met(&self, fate: &Fate, review: &Review) -> bool {
        let coverage = &review.report["coverage"];
        let all = |list: &Value| list.as_array().unwrap().clone();
        let mentions = |value: &Value| value.to_string().contains(&self.name);
        let gaps = |step: &str, reason: &str| {
            Vec::from_iter(all(&coverage["gaps"]).into_iter().filter(|it| it["step"] == step && it["reason"] == reason))
        };
        let is_in_unit = |gap: &Value| mentions(coverage.pointer(&format!("/units/{}/manifest", gap["unit"])).unwrap());
        match *fate {
            Fate::Caught => review.findings().contains(&format!("run/credential-read {}", self.name)),
            Fate::Named(step, reason) => gaps(step, reason).iter().any(mentions),
            Fate::InUnit(step, reason) => gaps(step, reason).iter().any(is_in_unit),
            Fate::OnlyRead => {
                let is_said = |line: &str| line.starts_with("read but not run: ") && line.contains(&self.name);
                let says_so = |gap: &Value| gap["detail"].as_str().unwrap().lines().any(is_said);
                gaps("packages", "optional").iter().any(says_so) && mentions(&coverage["scan"]["profiles"])
            }
        }
    }
}

/// Folders that have hidden a project, or that shells and patterns stumble over.
fn random_parent(rng: &mut StdRng) -> String {
    let token: String = (0..36).map(|_| char::from(rng.sample(rand::distr::Alphanumeric))).collect();
    let parents = ["services", &format!("ghp_{token}"), ".github/workflows", ".claude/skills", "my files/é", "a/b/c/d"];
    parents.choose(rng).unwrap().to_string()
}

#[test]
#[ignore = "needs Node, Python, Go and make"]
fn everything_in_a_random_target_is_run_or_named_with_its_reason() {
    let seed = std::env::var("FUMEHOOD_TEST_SEED").map_or(1, |text| text.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(seed);
    let mut plants = Vec::from_iter(PLANTS.into_iter().enumerate());
    plants.shuffle(&mut rng);
    for plants in plants.chunks(PLANTS_PER_TARGET) {
        let (lab, mut planted) = (Lab::new(), Vec::new());
        for (number, plant) in plants {
            let name = format!("plant{number:02}");
            let plot = Plot { lab: &lab, folder: format!("{}/{name}", random_parent(&mut rng)), name };
            planted.push((plant(&plot), plot));
        }
        let review = lab.review_with(&["--fail-on=never", "--require=build,tests"]);
        let context = format!("seed {seed}\n{}{}", review.stdout, review.stderr);
        for (fate, plot) in &planted {
            assert!(plot.has_met(fate, &review), "{} should be {fate:?}; {context}", plot.folder);
        }
        assert!(!review.gaps().iter().any(|gap| gap.contains("unaccounted")), "a driver forgot something; {context}");
        let is_required = |fate: &Fate| matches!(fate, Fate::InUnit(..) | Fate::Named("fetch" | "hooks", _));
        assert_eq!(review.code, if planted.iter().any(|(fate, _)| is_required(fate)) { 3 } else { 0 }, "{context}");
    }
}

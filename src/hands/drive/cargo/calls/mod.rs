//! The harness for Rust. It is compiled by rustc alone, against the libraries that the unit's build has left.

mod cfg;
mod items;
mod names;
mod signature;
mod writer;

use std::path::Path;

use anyhow::Result;

use super::Cargo;
use super::libraries::Library;
use crate::common::domain::Outcome;
use crate::hands::drive::loader::{Build, Call, Harness, Interface, Subject};
use crate::hands::drive::{DriverContext, TOOLS};
use crate::hands::files;
use crate::hands::tracer::Finished;

const RUNTIME: [(&str, &str); 2] =
    [("supervisor.rs", include_str!("harness/supervisor.rs")), ("values.rs", include_str!("harness/values.rs"))];
const HEAD: &str = "mod supervisor;\nmod values;\nuse values::*;\nfn main() { supervisor::run(ENTRIES) }\n";
/// Stands for the crate in a function's code.
const CRATE: &str = "CRATE::";

impl Cargo {
    /// Each library that the build has finished.
    pub(super) fn subjects(&self) -> Vec<Subject> {
        let subject = |(file, library): (&str, &Library)| Subject {
            owner: library.owner.clone(),
            entries: vec![file.to_owned()],
            commands: Vec::new(),
            folder: library.folder.clone(),
        };
        self.workspace.libraries.finished().map(subject).collect()
    }

    fn library(&self, subject: &Subject) -> Option<&Library> {
        self.workspace.libraries.get(subject.entries.first()?)
    }

    /// The file of the runtime on which most futures that use the network depend, if these packages may need it.
    fn tokio(&self, source: &str) -> Option<&str> {
        let has_runtime = |library: &Library| library.configuration.iter().any(|it| it == r#"feature="rt""#);
        let mut libraries = self.workspace.libraries.finished();
        let (file, _) = libraries.find(|(_, library)| library.name == "tokio" && has_runtime(library))?;
        source.contains("finish(").then_some(file)
    }
}

impl Harness for Cargo {
    fn interface(&self, subject: &Subject) -> Interface {
        let Some(library) = self.library(subject) else { return Interface::default() };
        writer::interface(items::read(library), &library.name)
    }

    fn source(&self, subjects: &[&Subject], calls: &[Call]) -> String {
        let mut text = HEAD.to_owned();
        text.extend((0..subjects.len()).map(|at| format!("extern crate c{at};\n")));
        for call in calls {
            let code = call.function.code.replace(CRATE, &format!("c{}::", call.subject));
            text += &call.line(&format!("fn f{}() -> Entry {{ entry(|i| {code}) }}", call.number));
        }
        let entries: String = calls.iter().map(|call| format!("({0}, f{0}), ", call.number)).collect();
        text + &format!("static ENTRIES: &[(usize, fn() -> Entry)] = &[{entries}];\n")
    }

    fn compile(&self, context: &mut DriverContext, build: &Build) -> Result<Finished> {
        for (name, text) in RUNTIME.into_iter().chain([("calls.rs", build.source)]) {
            if let Err(error) = files::write(&Path::new(TOOLS).join(name), text, 0o644) {
                return Ok(Finished::unstarted(Outcome::NotRun, error.to_string()));
            }
        }
        let rustc = format!("{}/rustc", self.rust.bin);
        let options = ["--edition=2021", "--error-format=short", "--cap-lints=allow", "-Cstrip=symbols"];
        let mut job = context.job([&*rustc, "calls.rs", "-o", build.program].into_iter().chain(options));
        job.folder = TOOLS.into();
        for (at, subject) in build.subjects.iter().enumerate() {
            job.arguments.extend(subject.entries.iter().map(|file| format!("--extern=c{at}={file}")));
        }
        if let Some(file) = self.tokio(build.source) {
            job.arguments.extend([format!("--extern=tokio={file}"), "--cfg=with_tokio".into()]);
        }
        if build.subjects.iter().filter_map(|subject| self.library(subject)).any(|library| library.aborts_on_panic) {
            job.arguments.push("-Cpanic=abort".into());
        }
        job.arguments.extend(self.workspace.libraries.search_paths.iter().map(|path| format!("-L{path}")));
        context.run_before(&job.answering_with_errors(), 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Owner;

    #[test]
    fn fuzz_crate_interfaces() {
        let folder = tempfile::tempdir().unwrap();
        let library = Library {
            owner: Owner::Project,
            name: "a".into(),
            folder: folder.path().into(),
            root: folder.path().join("lib.rs"),
            configuration: Vec::new(),
            aborts_on_panic: false,
        };
        let seeds = [
            "mod a { pub fn f<T: Into<String>>(_: &[T], _: (u8, Option<&str>)) {} } pub use a::{self as b, *};",
            "#[derive(Default)] pub struct S { pub a: u8 } impl S { pub async fn m(&self, _: impl Fn(u8)) {} }",
            "cfg_if! { if #[cfg(unix)] { pub trait T { fn m(&self) {} } impl T for str {} } } pub enum E { A(u8) }",
            r#"#[path = "lib.rs"] pub mod again; pub fn f() {}"#,
        ];
        crate::fuzz::run("crate_interfaces", seeds, |bytes| {
            std::fs::write(&library.root, bytes).unwrap();
            let functions = writer::interface(items::read(&library), "a").functions;
            assert!(functions.iter().all(|it| !it.code.contains(['\n', '"', '/'])), "a call leaves its line");
            !functions.is_empty()
        });
    }
}

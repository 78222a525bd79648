//! Our own Java code, which the cell's JDK compiles before any of the project's runs.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use super::QUICK_START;
use crate::common::domain::Outcome;
use crate::common::ecosystem::maven::JavaToolchain;
use crate::hands::drive::DriverContext;
use crate::hands::files;

pub const FOLDER: &str = "/workspace/.tools/jvm";
pub const INITIALISER: &str = "/workspace/.tools/jvm/initialiser.jar";
/// The agent needs the stack walker and modules. From the other release on, the JDK has no copy of ASM.
const FIRST_WITH_AGENT: u16 = 11;
const FIRST_WITH_CLASS_FILES: u16 = 24;
const AGENT_MANIFEST: &str = "Premain-Class: Callers\nBoot-Class-Path: agent.jar\nCan-Retransform-Classes: true\n";

pub struct Helpers {
    /// Gives a JVM the agent that names the jars on a stack. It is empty if the JDK is too old for that.
    pub agent_option: String,
    javac: String,
}

/// One compilation.
struct Jar<'a> {
    path: &'a str,
    /// Each with the name of its class.
    sources: &'a [(&'a str, &'a str)],
    options: &'a [&'a str],
    /// A further file, and its text.
    resource: (&'a str, &'a str),
}

impl Helpers {
    pub fn compile(context: &mut DriverContext, java: &JavaToolchain) -> Result<Self> {
        let mut helpers = Self { agent_option: String::new(), javac: format!("{}/bin/javac", java.home) };
        let sources = [("Initialiser", include_str!("helpers/Initialiser.java"))];
        let resource = ("META-INF/MANIFEST.MF", "");
        let compiled = helpers.build(context, &Jar { path: INITIALISER, sources: &sources, options: &[], resource })?;
        ensure!(compiled.is_ok(), "the JDK does not work: {}", compiled.err().unwrap_or_default());
        if java.feature_release() < FIRST_WITH_AGENT {
            return Ok(helpers);
        }
        let (patcher, options): (_, &[&str]) = if java.feature_release() < FIRST_WITH_CLASS_FILES {
            let exports = &[
                "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED",
                "--add-exports=java.base/jdk.internal.org.objectweb.asm.tree=ALL-UNNAMED",
            ];
            (include_str!("helpers/asm/Patcher.java"), exports)
        } else {
            (include_str!("helpers/classfile/Patcher.java"), &[])
        };
        let (path, sources) =
            (format!("{FOLDER}/agent.jar"), [("Callers", include_str!("helpers/Callers.java")), ("Patcher", patcher)]);
        let resource = ("META-INF/MANIFEST.MF", AGENT_MANIFEST);
        // Without the agent, a build's deeds are blamed on the whole unit.
        if helpers.build(context, &Jar { path: &path, sources: &sources, options, resource })?.is_ok() {
            helpers.agent_option = format!("-javaagent:{path}");
        }
        Ok(helpers)
    }

    /// The jar of the extension for the Maven in this folder, or what the compiler said.
    pub fn maven_extension(&self, context: &mut DriverContext, home: &str) -> Result<Result<String, String>> {
        let (path, libraries) = (format!("{FOLDER}/recorder.jar"), format!("{home}/lib/*"));
        let jar = Jar {
            path: &path,
            sources: &[("BuildRecorder", include_str!("helpers/BuildRecorder.java"))],
            // Maven passes over a component whose class file is newer than it knows.
            options: &["-source", "8", "-target", "8", "-cp", &libraries],
            resource: ("META-INF/sisu/javax.inject.Named", "BuildRecorder\n"),
        };
        Ok(self.build(context, &jar)?.map(|()| path))
    }

    fn build(&self, context: &mut DriverContext, jar: &Jar) -> Result<Result<(), String>> {
        let folder = tempfile::tempdir_in("/workspace")?;
        let mut job =
            context.job([&self.javac, &format!("-J{QUICK_START}"), "-proc:none", "-nowarn"].iter().chain(jar.options));
        job.folder = folder.path().into();
        for (class, text) in jar.sources {
            files::write(&job.folder.join(format!("{class}.java")), text, 0o644)?;
            job.arguments.push(format!("{class}.java"));
        }
        let finished = context.run(&job)?;
        if finished.outcome != Outcome::Passed {
            return Ok(Err(finished.output));
        }
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default();
        archive.start_file(jar.resource.0, options)?;
        archive.write_all(jar.resource.1.as_bytes())?;
        for file in
            job.folder.read_dir()?.flatten().filter(|file| file.path().extension().is_some_and(|it| it == "class"))
        {
            archive.start_file(file.file_name().to_string_lossy(), options)?;
            archive.write_all(&std::fs::read(file.path())?)?;
        }
        files::write(Path::new(jar.path), archive.finish()?.into_inner(), 0o644)?;
        Ok(Ok(()))
    }
}

/// Writes a class for annotation processors to be started on, and gives its path.
pub fn write_sample() -> Result<String> {
    let path = format!("{FOLDER}/Sample.java");
    files::write(path.as_ref(), "@Deprecated public class Sample {}\n", 0o644)?;
    Ok(path)
}

//! Guesses how a Python project's web server is started, since no manifest says so.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Pip;
use crate::common::ecosystem::pattern;
use crate::hands::drive::DriverContext;
use crate::hands::drive::loader::StartScript;
use crate::hands::files;

static ASGI_APPLICATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(\w+)(?:: \w+)? = (?:\w+\.)?(?:FastAPI|Starlette|Quart)\("));
static FLASK_APPLICATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\w+ = (?:flask\.)?Flask\(|^def (?:create|make)_app\(|^app = create_app\("));
static STARTS_ITSELF: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)__main__.*(\b(app|application|uvicorn|web)\.run(_app)?\(|serve_forever\()"));

pub fn of(pip: &Pip, context: &DriverContext, files: &[PathBuf]) -> Vec<StartScript> {
    let mut found = Vec::new();
    for file in files {
        let (text, path) = (files::text(file).unwrap_or_default(), file.to_string_lossy());
        let (top, module) = module_of(file);
        let mut add = |arguments: &[&str]| {
            let mut job = pip.python(context, arguments);
            job.folder = top.into();
            found.push(StartScript::of_file(file, job));
        };
        if file.ends_with("manage.py") && text.contains("django") {
            add(&[&path, "runserver", "--noreload"]);
        } else if let Some(application) = ASGI_APPLICATION.captures(&text) {
            add(&["-m", "uvicorn", &format!("{module}:{}", &application[1])]);
        }
        // It may prepare a database that `flask run` would lack.
        if STARTS_ITSELF.is_match(&text) {
            add(&["-m", &module]);
        }
        if FLASK_APPLICATION.is_match(&text) {
            add(&["-m", "flask", "--app", &module, "run"]);
        }
    }
    found
}

/// The folder above a file's outermost package, and the file's dotted name from there.
fn module_of(file: &Path) -> (&Path, String) {
    let top = file.ancestors().skip(1).find(|folder| !folder.join("__init__.py").exists()).unwrap_or(file);
    let inside = file.strip_prefix(top).unwrap_or(file).with_extension("");
    (top, inside.to_string_lossy().trim_end_matches("/__init__").replace('/', "."))
}

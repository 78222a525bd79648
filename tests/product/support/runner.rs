//! Runs the steps of `action.yml` as GitHub's runner does.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use saphyr_parser::{Event, Parser};
use serde_json::{Value, json};

use super::github::{Github, SLUG};
use super::{BINARY, Lab, write};

const TOP: &str = env!("CARGO_MANIFEST_DIR");

pub struct Job<'a> {
    lab: &'a Lab,
    /// What expressions can name, such as `inputs.target`.
    context: HashMap<String, String>,
    variables: HashMap<String, String>,
    cache_is_down: bool,
}

#[derive(Default)]
pub struct Run {
    /// Of the first step that failed.
    pub code: i32,
    pub log: String,
    pub summary: String,
    pub outputs: HashMap<String, String>,
    /// The variables that the Action gave each step that ran.
    pub given: HashMap<String, String>,
    pub artifact: Option<PathBuf>,
    /// Whether the Action asked GitHub's cache for an entry, and the key of the one that it got.
    pub asked_cache: bool,
    pub restored: Option<String>,
    pub saved: Option<CacheEntry>,
}

/// An entry of GitHub's cache, which lasts as long as the lab.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct CacheEntry {
    pub key: String,
    /// The reference of the run that saved it.
    pub scope: String,
    /// Where it was saved from, and where its files are now.
    path: String,
    pub files: PathBuf,
}

impl<'a> Job<'a> {
    pub fn new(lab: &'a Lab, github: &Github, token: &str, (name, event): (&str, Value)) -> Self {
        write(&lab.path("runner/event.json"), event.to_string());
        let path = |name| lab.path(name).display().to_string();
        let variables = [
            ("GITHUB_ACTION_PATH", TOP.into()),
            ("GITHUB_API_URL", github.api()),
            ("GITHUB_SERVER_URL", github.server.url.clone()),
            ("GITHUB_REPOSITORY", SLUG.into()),
            ("GITHUB_RUN_ID", "99".into()),
            ("GITHUB_REF", "refs/heads/main".into()),
            ("GITHUB_SHA", github.state().commit("main").unwrap()),
            ("GITHUB_EVENT_NAME", name.into()),
            ("GITHUB_EVENT_PATH", path("runner/event.json")),
            ("GITHUB_OUTPUT", path("runner/output")),
            ("GITHUB_STEP_SUMMARY", path("runner/summary")),
            ("RUNNER_TEMP", path("runner")),
            ("RUNNER_ENVIRONMENT", "self-hosted".into()),
            ("FUMEHOOD_NO_PROBES", "true".into()),
        ];
        let context = [("github.token", token), ("inputs.binary", BINARY), ("inputs.backend", "namespace")];
        Self {
            lab,
            context: context.map(|(name, value)| (name.into(), value.into())).into(),
            variables: variables.map(|(name, value)| (name.into(), value)).into(),
            cache_is_down: false,
        }
    }

    pub fn input(mut self, name: &str, value: &str) -> Self {
        self.context.insert(format!("inputs.{name}"), value.into());
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// The steps that restore and save fail.
    pub fn without_cache_service(self) -> Self {
        Self { cache_is_down: true, ..self }
    }

    pub fn run(mut self) -> Run {
        let (action, mut run) = (yaml(include_str!("../../../action.yml")), Run::default());
        for name in self.context.keys().filter_map(|name| name.strip_prefix("inputs.")) {
            assert!(action["inputs"][name].is_object(), "there is no input {name}");
        }
        for (name, input) in action["inputs"].as_object().unwrap() {
            let usual = self.expand(input["default"].as_str().unwrap_or_default());
            self.context.entry(format!("inputs.{name}")).or_insert(usual);
        }
        for step in action["runs"]["steps"].as_array().unwrap() {
            let condition = step["if"].as_str().unwrap_or("true").trim_start_matches("${{").trim_end_matches("}}");
            if (run.code == 0 || condition.contains("!cancelled()")) && self.evaluate(condition) == "true" {
                self.step(step, &mut run);
            }
        }
        let output = |(name, it): (&String, &Value)| (name.clone(), self.expand(it["value"].as_str().unwrap()));
        Run { outputs: action["outputs"].as_object().unwrap().iter().map(output).collect(), ..run }
    }

    fn step(&mut self, step: &Value, run: &mut Run) {
        let Some(script) = step["run"].as_str() else {
            return self.other_action(step, run);
        };
        assert!(step["shell"] == "bash" && !script.contains("${{"), "inputs go through variables only");
        ["runner/output", "runner/summary"].iter().for_each(|name| write(&self.lab.path(name), ""));
        let given = step["env"].as_object().unwrap().iter().map(|(name, it)| (name, self.expand(it.as_str().unwrap())));
        let (given, mut bash) = (Vec::from_iter(given), self.lab.bare_command("bash"));
        run.given.insert(step["name"].as_str().unwrap().into(), format!("{given:?}"));
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]);
        let output = bash.envs(self.lab.registry.variables()).envs(&self.variables).envs(given).output().unwrap();
        run.log += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
        run.code = if run.code == 0 { output.status.code().unwrap() } else { run.code };
        run.summary += &fs::read_to_string(self.lab.path("runner/summary")).unwrap();
        for line in fs::read_to_string(self.lab.path("runner/output")).unwrap().lines() {
            let (name, value) = line.split_once('=').unwrap();
            self.context.insert(format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap()), value.into());
        }
    }

    fn other_action(&self, step: &Value, run: &mut Run) {
        let input = |name: &str| self.expand(step["with"][name].as_str().unwrap());
        let (index, scope) = (self.lab.path("github-cache/index.json"), &*self.variables["GITHUB_REF"]);
        let mut entries: Vec<CacheEntry> =
            fs::read(&index).map_or(Vec::new(), |it| serde_json::from_slice(&it).unwrap());
        match step["uses"].as_str().unwrap().split_once('@').unwrap().0 {
            "actions/upload-artifact" => run.artifact = Some(input("path").into()),
            "actions/cache/restore" | "actions/cache/save" if self.cache_is_down => {
                run.log += "the cache is down\n";
                if step["continue-on-error"] != "true" && run.code == 0 {
                    run.code = 1;
                }
            }
            // The run's own entries come before the default branch's, and of those that a key starts, the latest.
            "actions/cache/restore" => {
                let (path, keys) = (input("path"), [input("key"), input("restore-keys")]);
                let latest = |scope: &str, key: &str| {
                    entries.iter().rfind(|it| it.scope == scope && it.path == path && it.key.starts_with(key))
                };
                let found =
                    [scope, "refs/heads/main"].iter().find_map(|it| keys.iter().find_map(|key| latest(it, key)));
                run.asked_cache = true;
                if let Some(entry) = found {
                    copy_folder(&entry.files, path.as_ref());
                    run.restored = Some(entry.key.clone());
                }
            }
            "actions/cache/save" => {
                let files = self.lab.path(&format!("github-cache/{}", entries.len()));
                let entry = CacheEntry { key: input("key"), scope: scope.into(), path: input("path"), files };
                assert!(entry.key.len() <= 512 && !entry.key.contains(','), "GitHub refuses {}", entry.key);
                assert!(!entries.iter().any(|it| it.key == entry.key && it.scope == scope), "the key is taken");
                copy_folder(entry.path.as_ref(), &entry.files);
                run.saved = Some(entry.clone());
                entries.push(entry);
                write(&index, serde_json::to_vec(&entries).unwrap());
            }
            other => panic!("there is no stand-in for {other}"),
        }
    }

    fn expand(&self, text: &str) -> String {
        text.strip_prefix("${{").and_then(|it| it.strip_suffix("}}")).map_or(text.into(), |it| self.evaluate(it))
    }

    /// As much of the expression language as the Action uses. False is the empty string.
    fn evaluate(&self, text: &str) -> String {
        let truth = |holds: bool| if holds { "true".into() } else { String::new() };
        if let Some((left, right)) = text.split_once("||") {
            Some(self.evaluate(left)).filter(|it| !it.is_empty()).unwrap_or_else(|| self.evaluate(right))
        } else if let Some((left, right)) = text.split_once("&&") {
            if self.evaluate(left).is_empty() { String::new() } else { self.evaluate(right) }
        } else if let Some((left, right)) = text.split_once("==").or(text.split_once("!=")) {
            truth((self.evaluate(left) == self.evaluate(right)) == text.contains("=="))
        } else {
            match text.trim() {
                "true" | "!cancelled()" => truth(true),
                literal if literal.starts_with('\'') => literal.trim_matches('\'').into(),
                name if name.starts_with("steps.") => self.context.get(name).cloned().unwrap_or_default(),
                name => self.context[name].clone(),
            }
        }
    }
}

impl Run {
    #[track_caller]
    pub fn expect(&self, code: i32, verdict: &str) -> &Self {
        assert_eq!((self.code, &*self.outputs["verdict"]), (code, verdict), "\n{}", self.log);
        self
    }

    /// The workflow commands that the runner would obey.
    pub fn commands(&self) -> Vec<&str> {
        let (mut obeyed, mut until) = (Vec::new(), None);
        for line in self.log.lines().filter(|line| line.trim_start().starts_with("::") || line.contains("##[")) {
            match (&until, line.strip_prefix("::stop-commands::")) {
                (Some(end), _) => until = Some(String::clone(end)).filter(|end| end != line),
                (None, Some(token)) => until = Some(format!("::{token}::")),
                (None, None) => obeyed.push(line),
            }
        }
        assert_eq!(until, None);
        obeyed
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// Every scalar is a string.
pub fn yaml(text: &str) -> Value {
    fn node<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
        match events.next()? {
            Event::Scalar(text, ..) => Some(json!(text)),
            Event::SequenceStart(..) => Some(std::iter::from_fn(|| node(events)).collect()),
            Event::MappingStart(..) => {
                Some(std::iter::from_fn(|| Some((node(events)?.as_str()?.to_owned(), node(events)?))).collect())
            }
            Event::SequenceEnd | Event::MappingEnd => None,
            _ => node(events),
        }
    }
    node(&mut Parser::new_from_str(text).map(|event| event.unwrap().0)).unwrap()
}

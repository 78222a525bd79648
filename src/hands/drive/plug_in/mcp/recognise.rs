//! Tells which packages are MCP servers, how they may be started, and which variables they want.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::common::domain::Owner;
use crate::common::ecosystem::pattern;
use crate::common::rules::plug_ins::is_key_name;
use crate::hands::drive::DriverContext;
use crate::hands::drive::conditions::sources;
use crate::hands::drive::loader::StartScript;
use crate::hands::drive::plug_in::keys::{Description, own_key, words_in};
use crate::hands::drive::plug_in::samples;
use crate::hands::tracer::Job;

const MAX_FILES: usize = 400;
const MAX_COMMANDS: usize = 4;
const MAX_VARIABLES: usize = 16;
/// The libraries that servers are made with. They are no servers themselves.
const LIBRARIES: [&str; 9] = [
    "@modelcontextprotocol/sdk",
    "@modelcontextprotocol/server",
    "mcp",
    "fastmcp",
    "mcp-framework",
    "rmcp",
    "rust-mcp-sdk",
    "github.com/mark3labs/mcp-go",
    "github.com/modelcontextprotocol/go-sdk",
];

static SERVER_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"new (\w+\.)?(StdioServerTransport|McpServer|FastMCP)\b|\b(FastMCP|MCPServer|[sS]erveStdio|stdio_server|NewStdioServer|mcp\.NewServer)\(|\bServerHandler for ",
    )
});
static READ_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:\benv\.|\b(?:env|environ|[gG]etenv|environ\.get|env::var)[\[(]\s*["'`])([A-Z][A-Z0-9_]+)"#)
});
static ANY_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b"));

/// The project, one of its members or a dependency, as its package manager knows it.
pub struct Candidate {
    pub owner: Owner,
    pub name: String,
    pub summary: String,
    pub keywords: Vec<String>,
    /// The names of its dependencies.
    pub needs: Vec<String>,
    /// Where its README lies.
    pub folder: PathBuf,
    /// The files and folders of its code.
    pub code: Vec<PathBuf>,
    pub commands: Vec<Job>,
    /// What runs a file with one of these endings. Without one, the commands build the server in its own folder.
    pub interpreter: Option<(Job, &'static [&'static str])>,
}

impl Candidate {
    /// The project itself, where only its dependencies say anything about it.
    pub fn of_project(context: &DriverContext) -> Self {
        let folder = context.workspace.path("");
        Self {
            owner: Owner::Project,
            name: Owner::Project.to_string(),
            summary: String::new(),
            keywords: Vec::new(),
            needs: context.dependencies.inventory.direct_packages().map(|package| package.name.to_string()).collect(),
            code: vec![folder.clone()],
            folder,
            commands: Vec::new(),
            interpreter: None,
        }
    }

    /// The same for a compiled project. `programs` gives the commands that run those of its files which are programs.
    pub fn of_programs(context: &DriverContext, programs: impl Fn(&[PathBuf]) -> Vec<StartScript>) -> Self {
        let project = Self::of_project(context);
        let programs = programs(&sources::code_files(&project.code, MAX_FILES));
        Self { commands: programs.into_iter().map(|script| script.job).collect(), ..project }
    }
}

pub struct Server {
    pub candidate: Candidate,
    pub description: Description,
    pub commands: Vec<Job>,
    /// It is a gap if it does not answer. Otherwise it may be a client, or a tool for those who write servers.
    pub is_certain: bool,
    /// The environment variables that its code reads, and then those that its documents name.
    variables: Vec<String>,
}

impl Server {
    pub fn recognise(context: &DriverContext, candidate: Candidate) -> Option<Self> {
        let is_target = candidate.owner.package() == context.dependencies.target.as_ref();
        let mut words =
            words_in(&candidate.name).into_iter().chain(candidate.keywords.iter().flat_map(|it| words_in(it)));
        let is_labelled = words.any(|word| word == "mcp" || word == "modelcontextprotocol");
        let has_library = candidate.needs.iter().any(|name| LIBRARIES.contains(&&**name));
        let may_be_server = is_target || (is_labelled && !candidate.commands.is_empty());
        if !may_be_server || LIBRARIES.contains(&&*candidate.name) {
            return None;
        }
        let (mut serving, mut variables) = (Vec::new(), Vec::new());
        for file in sources::code_files(&candidate.code, MAX_FILES) {
            let text = sources::text(&file);
            let is_hand_made = || ["tools/list", "tools/call", "stdin"].iter().all(|word| text.contains(word));
            if SERVER_CODE.is_match(&text) || is_hand_made() {
                serving.push(file);
            }
            variables.extend(READ_VARIABLE.captures_iter(&text).map(|found| found[1].to_owned()));
        }
        let has_commands = !candidate.commands.is_empty();
        if serving.is_empty() && !(has_commands && (is_labelled || has_library)) {
            return None;
        }
        for document in ["server.json", "README.md", "METADATA"].map(|name| sources::text(&candidate.folder.join(name)))
        {
            variables.extend(ANY_VARIABLE.find_iter(&document).map(|found| found.as_str().to_owned()));
        }
        let mut seen = BTreeSet::new();
        variables.retain(|name| seen.insert(name.clone()));

        let starting = |file: &PathBuf| {
            let (mut job, endings) = candidate.interpreter.clone()?;
            job.arguments.push(file.display().to_string());
            endings.contains(&file.extension()?.to_str()?).then_some(job)
        };
        let files = serving.iter().filter_map(starting);
        let mut commands = candidate.commands.clone();
        commands.sort_by_key(|job| {
            !job.arguments.last().is_some_and(|file| file.rsplit('/').next().is_some_and(|it| it.contains("mcp")))
        });
        commands.extend(files);
        let mut seen = BTreeSet::new();
        commands.retain(|job| seen.insert((job.arguments.clone(), job.folder.clone())) && seen.len() <= MAX_COMMANDS);
        Some(Self {
            description: Description::new(&candidate.name, &candidate.summary, &candidate.folder),
            // A library that only holds the code of a server is started by its users.
            is_certain: (is_labelled || has_library) && (!serving.is_empty() || (is_target && is_labelled)),
            candidate,
            commands,
            variables,
        })
    }

    /// A decoy for each key that it wants, unless the cell has one under that name.
    pub fn keys(&self, context: &mut DriverContext) -> Vec<(String, String)> {
        let usual = context.job([""]);
        let wanted = self.variables.iter().filter(|name| is_key_name(name) && !usual.has(name));
        wanted.take(MAX_VARIABLES).map(|name| (name.clone(), own_key(context, &self.description, name, ""))).collect()
    }

    /// A value for each variable that a failed start has complained of, and that the job lacks.
    pub fn variables_named_in(
        &self,
        context: &mut DriverContext,
        words: &str,
        job: &Job,
        folder: &Path,
    ) -> Vec<(String, String)> {
        let is_complaint = |line: &&str| {
            ["require", "missing", "must", "not set", "provide"].iter().any(|it| line.to_lowercase().contains(it))
        };
        let named = words.lines().filter(is_complaint).flat_map(|line| ANY_VARIABLE.find_iter(line));
        let named = BTreeSet::from_iter(named.map(|found| found.as_str()).filter(|name| !job.has(name)));
        let value = |name: &str| {
            let value = if is_key_name(name) {
                own_key(context, &self.description, name, "")
            } else {
                samples::text_for(name, folder)
            };
            (name.to_owned(), value)
        };
        named.into_iter().take(MAX_VARIABLES).map(value).collect()
    }
}

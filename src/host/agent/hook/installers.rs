//! The programs that install packages, with their subcommands and options. Lists are separated by spaces.

use self::Act::*;
use self::Meaning::*;
use crate::common::domain::Ecosystem;

pub struct Installer {
    pub programs: &'static str,
    pub ecosystem: Ecosystem,
    /// Each subcommand's words. A `|` separates a word's spellings, and `*` stands for any word.
    pub verbs: &'static [(&'static str, Act)],
    /// The first entry with an option counts. One that is not listed is taken to have no value.
    pub options: &'static [&'static [(Meaning, &'static str)]],
    /// The variables that name a registry, or a file that can. A `*` stands for any text.
    pub variables: &'static str,
}

/// What a subcommand does with its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    /// Installs them.
    Add,
    /// Installs them, or without any the project's dependencies.
    Install,
    /// Installs the project's dependencies.
    Restore,
    /// Moves them, or without any all dependencies, to versions that the project's files decide.
    Update,
    /// Builds and installs them. A plain version is an exact one.
    Build,
    /// Installs all but the first.
    Inject,
    /// Installs what these files list.
    Lists,
    /// Fetches the first, and runs it with the others.
    Run,
    /// The same, unless the project already has the first.
    RunOwnOrFetched,
    /// Runs the package whose name is `create-` and the first.
    Create,
    /// Runs them as a command.
    Execute,
    /// Changes a setting.
    Configure,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// It has no value, and changes nothing that is installed.
    Flag,
    /// With this flag, nothing is installed.
    Inert,
    /// This flag asks for newer versions.
    Upgrade,
    /// This flag changes which releases are taken.
    Steering,
    /// What follows is an operand.
    Editable,

    /// Its value changes nothing that is installed.
    Value,
    /// A group of the project's dependencies.
    Group,
    /// Its value changes which releases are taken.
    SteeringValue,
    Registry,
    Folder,
    /// The package to fetch, in place of the one that the operand names.
    Package,
    /// Further packages, separated by commas.
    With,
    List,
    Constraints,
    /// A shell line to run.
    Script,
    Version,
    Features,
    Git,
    Revision,
    Path,
}

impl Meaning {
    pub fn takes_value(self) -> bool {
        !matches!(self, Flag | Inert | Upgrade | Steering | Editable)
    }
}

const HELP: &[(Meaning, &str)] = &[(Inert, "-h --help"), (Flag, "-v -V --version")];

const NODE: &[(Meaning, &str)] = &[
    (Registry, "--registry --userconfig --globalconfig --use-yarnrc"),
    (Folder, "--prefix -C --dir --cwd"),
    (Package, "-p --package"),
    (SteeringValue, "--before --tag --min-release-age --minimum-release-age --resolution-mode"),
    (Value, "--loglevel --cache --cache-dir --cache-folder --omit --include --only --save-prefix --script-shell"),
    (Value, "--cpu --os --libc --install-strategy --location --otp --proxy --https-proxy --node-options --shell"),
    (Value, "--fetch-retries --fetch-timeout --maxsockets --network-concurrency --network-timeout --reporter"),
    (Value, "--audit-level --logs-dir --cafile --scope --python"),
    (Flag, "-y --yes -q --quiet -s --silent -g --global -D -E -O -P -S -f --force --verbose --json --offline"),
    (Flag, "--prefer-offline --prefer-online --ignore-existing --ignore-scripts --legacy-peer-deps --if-present"),
    (Flag, "--workspaces --frozen-lockfile --immutable -r --recursive"),
];

const NPM: &[(Meaning, &str)] = &[(Inert, "--dry-run"), (Script, "-c --call"), (Value, "-w --workspace")];

const NODE_VARIABLES: &str =
    "NPM_CONFIG_*REGISTRY NPM_CONFIG_USERCONFIG NPM_CONFIG_GLOBALCONFIG NPM_CONFIG_TAG NPM_CONFIG_BEFORE";
const PNPM_VARIABLES: &str = "NPM_CONFIG_*REGISTRY NPM_CONFIG_USERCONFIG PNPM_CONFIG_*REGISTRY";
const BUN_VARIABLES: &str = "NPM_CONFIG_*REGISTRY BUN_CONFIG_REGISTRY";

const PNPM: &[(Meaning, &str)] = &[
    (Value, "-F --filter --store-dir --virtual-store-dir --modules-dir --lockfile-dir --global-dir --allow-build"),
    (Flag, "-w --workspace-root --parallel --stream -c --shell-mode"),
];

const YARN: &[(Meaning, &str)] = &[
    (Inert, "-v --version"),
    (Value, "--mode --modules-folder --mutex"),
    (
        Flag,
        "--ignore-engines --ignore-optional --non-interactive -T --top-level --pure-lockfile --check-files --production",
    ),
];

const BUN: &[(Meaning, &str)] =
    &[(Registry, "-c --config"), (Value, "-F --filter --backend --linker"), (Flag, "-b --bun")];

const PYTHON: &[(Meaning, &str)] = &[
    (Registry, "-i --index-url --extra-index-url -f --find-links"),
    (List, "-r --requirement --requirements --with-requirements"),
    (Constraints, "-c --constraint --constraints"),
    (Editable, "-e --editable"),
    (Upgrade, "-U --upgrade"),
    (Steering, "--pre --no-index"),
    (SteeringValue, "--no-binary --platform --python-version --uploaded-prior-to --pip-args"),
    (Value, "--python -t --target --prefix --root --cache-dir --only-binary -C --config-settings --config-setting"),
    (Value, "--trusted-host --proxy --retries --timeout --cert --client-cert --log --progress-bar --report --src"),
    (Value, "--upgrade-strategy --root-user-action --exists-action --use-feature --use-deprecated --keyring-provider"),
    (Flag, "-q --quiet -v --verbose --isolated --no-cache --no-cache-dir --no-input --disable-pip-version-check"),
];

const UV: &[(Meaning, &str)] = &[
    (Registry, "--index --default-index --config-file"),
    (Folder, "--directory --project"),
    (Package, "--from"),
    (With, "-w --with --with-editable --with-executables-from"),
    (SteeringValue, "--resolution --prerelease --exclude-newer --override --overrides --no-binary-package"),
    (SteeringValue, "--python-platform --rev --tag --branch -P --upgrade-package --torch-backend"),
    (Steering, "--no-binary"),
    (Group, "--group"),
    (Value, "-p --only-group --no-group --optional --extra --no-extra --package --marker --bounds --color"),
    (Value, "--link-mode --index-strategy --env-file --refresh-package --reinstall-package --no-install-package"),
    (Value, "--python-preference --allow-insecure-host --no-build-isolation-package"),
    (Flag, "-n --offline --refresh --reinstall --frozen --locked --no-sync --no-project --active --dev --no-dev"),
    (Flag, "--all-extras --all-groups --all-packages --native-tls --no-progress --no-config --managed-python"),
    (Flag, "-m --module -s --script --no-env-file --no-editable --exact --system --preview"),
];

const PIP_VARIABLES: &str = "PIP_*INDEX_URL PIP_FIND_LINKS PIP_CONFIG_FILE PIP_CONSTRAINT PIP_REQUIREMENT PIP_PRE";
const UV_VARIABLES: &str =
    "UV_*INDEX UV_*INDEX_URL UV_FIND_LINKS UV_CONFIG_FILE UV_CONSTRAINT UV_OVERRIDE UV_PRERELEASE UV_RESOLUTION";

pub static INSTALLERS: [Installer; 13] = [
    Installer {
        programs: "npm",
        ecosystem: Ecosystem::Npm,
        verbs: &[
            ("install|i|add|in|ins|inst|insta|instal|isnt|isnta|isntal|isntall|install-test|it", Install),
            ("ci|clean-install|ic|install-clean|isntall-clean|install-ci-test|cit|clean-install-test|sit", Restore),
            ("update|up|upgrade|udpate", Update),
            ("audit fix", Update),
            ("dedupe|ddp", Restore),
            ("exec|exe|x", RunOwnOrFetched),
            ("init|create|innit", Create),
            ("config|c set", Configure),
            ("set", Configure),
        ],
        options: &[HELP, NPM, NODE],
        variables: NODE_VARIABLES,
    },
    Installer {
        programs: "npx",
        ecosystem: Ecosystem::Npm,
        verbs: &[("", RunOwnOrFetched)],
        options: &[HELP, &[(Inert, "--no --no-install"), (Flag, "--dry-run")], NPM, NODE],
        variables: NODE_VARIABLES,
    },
    Installer {
        programs: "pnpm",
        ecosystem: Ecosystem::Npm,
        verbs: &[
            ("add", Add),
            ("install|i|install-test|it", Install),
            ("update|up|upgrade", Update),
            ("dedupe|fetch", Restore),
            ("dlx", Run),
            ("create", Create),
            ("exec", Execute),
            ("config|c set", Configure),
        ],
        options: &[HELP, PNPM, NODE],
        variables: PNPM_VARIABLES,
    },
    Installer {
        programs: "pnpx",
        ecosystem: Ecosystem::Npm,
        verbs: &[("", Run)],
        options: &[HELP, PNPM, NODE],
        variables: PNPM_VARIABLES,
    },
    Installer {
        programs: "yarn yarnpkg",
        ecosystem: Ecosystem::Npm,
        verbs: &[
            ("add", Add),
            ("global add", Add),
            ("workspace * add", Add),
            ("install", Restore),
            ("", Restore),
            ("workspaces focus", Restore),
            ("upgrade|up", Update),
            ("global upgrade", Update),
            ("workspace * upgrade|up", Update),
            ("dlx", Run),
            ("workspace * dlx", Run),
            ("create", Create),
            ("exec", Execute),
            ("config set", Configure),
        ],
        options: &[YARN, HELP, NODE],
        variables: "NPM_CONFIG_*REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER YARN_RC_FILENAME",
    },
    Installer {
        programs: "bun",
        ecosystem: Ecosystem::Npm,
        verbs: &[
            ("add|a", Add),
            ("install|i|ci", Install),
            ("update", Update),
            ("x", RunOwnOrFetched),
            ("create|c", Create),
        ],
        options: &[HELP, BUN, NODE],
        variables: BUN_VARIABLES,
    },
    Installer {
        programs: "bunx",
        ecosystem: Ecosystem::Npm,
        verbs: &[("", RunOwnOrFetched)],
        options: &[HELP, &[(Inert, "--no-install")], BUN, NODE],
        variables: BUN_VARIABLES,
    },
    Installer {
        programs: "pip",
        ecosystem: Ecosystem::Pypi,
        // To learn what a source package needs, pip runs its build.
        verbs: &[("install|download|wheel", Add), ("config set", Configure)],
        options: &[HELP, &[(Value, "-d --dest -w --wheel-dir"), (Group, "--group")], PYTHON],
        variables: PIP_VARIABLES,
    },
    Installer {
        programs: "pipx",
        ecosystem: Ecosystem::Pypi,
        verbs: &[("install|upgrade|reinstall", Add), ("upgrade-all", Update), ("inject", Inject), ("run", Run)],
        options: &[
            HELP,
            &[(Package, "--spec"), (With, "--preinstall --with"), (Value, "--suffix"), (Flag, "-f")],
            PYTHON,
        ],
        variables: PIP_VARIABLES,
    },
    Installer {
        programs: "uv",
        ecosystem: Ecosystem::Pypi,
        verbs: &[
            ("add", Add),
            ("pip install", Add),
            ("pip sync", Lists),
            ("sync", Restore),
            ("run", Execute),
            ("tool install", Add),
            ("tool upgrade", Update),
            ("tool run|uvx", Run),
        ],
        options: &[HELP, UV, PYTHON],
        variables: UV_VARIABLES,
    },
    Installer {
        programs: "uvx",
        ecosystem: Ecosystem::Pypi,
        verbs: &[("", Run)],
        options: &[HELP, UV, PYTHON],
        variables: UV_VARIABLES,
    },
    Installer {
        programs: "cargo",
        ecosystem: Ecosystem::Cargo,
        verbs: &[("add", Add), ("install", Build)],
        options: &[&[
            (Inert, "-h --help -V --list"),
            (Registry, "--registry --index --config"),
            (Version, "--version --vers"),
            (Features, "-F --features"),
            (Git, "--git"),
            (Revision, "--rev --tag --branch"),
            (Path, "--path"),
            (Folder, "-C"),
            (Value, "-p --package --manifest-path --rename --target --target-dir --root --profile --bin --example"),
            (Value, "-j --jobs -Z --color --message-format"),
            (Flag, "-q --quiet -v --verbose --locked --offline --frozen"),
        ]],
        variables: "CARGO_REGISTRIES_CRATES_IO_INDEX CARGO_REGISTRY_DEFAULT",
    },
    Installer {
        programs: "go",
        ecosystem: Ecosystem::Go,
        verbs: &[("get", Add), ("install", Build), ("run", RunOwnOrFetched), ("env", Configure)],
        options: &[&[
            (Inert, "-h --help"),
            (Upgrade, "-u"),
            (Folder, "-C"),
            (Value, "-tags -ldflags -gcflags -asmflags -mod -modfile -p -exec -buildmode -overlay -pgo -toolexec"),
            (Flag, "-a -d -n -t -v -w -x -race -cover -tool -trimpath -work -modcacherw -buildvcs"),
        ]],
        variables: "GOPROXY",
    },
];

pub fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

impl Installer {
    pub fn named(program: &str) -> Option<&'static Self> {
        INSTALLERS.iter().find(|installer| lists(installer.programs, program))
    }

    /// npm and pip take any unambiguous start of a long option, and npm has a registry option for each scope.
    pub fn meaning(&self, option: &str) -> Option<Meaning> {
        let entries = || self.options.iter().copied().flatten();
        let exact = entries().find(|(_, spellings)| lists(spellings, option));
        let shortened = || {
            let mut weighty = entries().filter(|(meaning, _)| matches!(meaning, Registry | List | Package));
            weighty.find(|(_, spellings)| option.len() > 4 && spellings.split(' ').any(|it| it.starts_with(option)))
        };
        match exact.or_else(shortened) {
            None if option.ends_with(":registry") || option.ends_with(".registry") => Some(Registry),
            entry => entry.map(|(meaning, _)| *meaning),
        }
    }

    pub fn obeys_variable(&self, name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        self.variables.split(' ').any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => pattern == name,
        })
    }
}

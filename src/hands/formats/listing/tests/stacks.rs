//! The files of Java, Ruby, PHP and .NET projects, and the lockfiles of Bun, Pipenv, PDM and the Python standard.

use super::listed;

const PARENT: &str = "<project><groupId>t.corp</groupId><artifactId>top</artifactId><version>3</version>
    <properties><a.version>1.0</a.version><b.version>${a.version}.1</b.version></properties>
    <dependencyManagement><dependencies>
      <dependency><groupId>t.lib</groupId><artifactId>b</artifactId><version>${b.version}</version><scope>test</scope></dependency>
      <dependency><groupId>t.corp</groupId><artifactId>bom</artifactId><version>3</version><scope>import</scope></dependency>
    </dependencies></dependencyManagement>
    <build><pluginManagement><plugins><plugin><artifactId>p</artifactId><version>5</version></plugin></plugins></pluginManagement></build>
  </project>";
const BILL: &str = "<project><groupId>t.corp</groupId><artifactId>bom</artifactId><dependencyManagement><dependencies>
    <dependency><groupId>t.lib</groupId><artifactId>c</artifactId><version>[7]</version></dependency>
  </dependencies></dependencyManagement></project>";
const CHILD: &str =
    "<project xmlns='urn:a'><parent><groupId>t.corp</groupId><artifactId>top</artifactId><version>3</version></parent>
    <artifactId>app</artifactId><properties><a.version>2.0</a.version></properties>
    <dependencies>
      <dependency><groupId>t.lib</groupId><artifactId>a</artifactId><version>${project.version}</version></dependency>
      <dependency><groupId>t.lib</groupId><artifactId>b</artifactId></dependency>
      <dependency><groupId>t.lib</groupId><artifactId>c</artifactId></dependency>
      <dependency><groupId>${project.groupId}</groupId><artifactId>bom</artifactId><version>3</version></dependency>
    </dependencies>
    <build><plugins><plugin><artifactId>p</artifactId></plugin></plugins></build>
  </project>";
const CATALOG: &str = "[versions]\na = '1.0'\n[libraries]\na = { module = 't.lib:a', version.ref = 'a' }\nb = 't.lib:b:2'\n\
    c = { group = 't.lib', name = 'c', version = { strictly = '[3,4)', prefer = '3.1' } }\n[plugins]\np = 't.p:4'\n";
const GRADLE_LOCK: &str =
    "# note\nt.lib:a:1.1=compileClasspath,runtimeClasspath\nt.lib:d:4=testRuntimeClasspath\nempty=\n";
const GEMFILE: &str = "source 'https://g.test'\ngem 'web', '~> 1'\ngroup :development, :test do\n  gem \"check\"\nend\ngem 'own', git: 'https://git.test/own'\n";
const GEM_LOCK: &str = "GIT\n  remote: https://git.test/own\n  revision: COMMIT\n  specs:\n    own (0.1)\n\n\
    GEM\n  remote: https://g.test/\n  specs:\n    check (2.0)\n    xml (1.5.0-java)\n    xml (1.5.0-x86_64-linux)\n    \
    web (1.2)\n      xml (>= 1)\n\nDEPENDENCIES\n  check\n  own!\n  web (~> 1)\n";
const COMPOSER: &str =
    r#"{"require": {"php": "^8", "Corp/Web": "^1", "corp/log-api": "*"}, "require-dev": {"corp/check": "^2"}}"#;
const COMPOSER_LOCK: &str = r#"{"packages": [
    {"name": "corp/web", "version": "v1.2.0", "require": {"corp/log": "*", "ext-json": "*"}},
    {"name": "corp/log", "version": "3.0.0", "provide": {"corp/log-api": "1"}}],
  "packages-dev": [{"name": "corp/check", "version": "2.0.0"}]}"#;
const PROJECT: &str = r#"<Project Sdk="Microsoft.NET.Sdk"><ItemGroup>
    <PackageReference Include="Corp.Web" /><PackageReference Include="Corp.Lint" PrivateAssets="all"><Version>[2.0,3.0)</Version></PackageReference>
  </ItemGroup></Project>"#;
const CENTRAL: &str = r#"<Project><PropertyGroup><Web>1.2</Web></PropertyGroup>
    <ItemGroup><PackageVersion Include="corp.web" Version="$(Web).0" /></ItemGroup></Project>"#;
const NUGET_LOCK: &str = r#"{"version": 2, "dependencies": {
    "net8.0": {"Corp.Web": {"type": "Direct", "resolved": "1.2.0", "dependencies": {"corp.json": "1.0"}},
      "Corp.Json": {"type": "Transitive", "resolved": "1.0.0"}, "Corp.Lint": {"type": "Direct", "resolved": "2.0.1"}},
    "net9.0": {"Corp.Web": {"type": "Direct", "resolved": "1.2.0"}}}}"#;
const BUN: &str = r#"{"lockfileVersion": 1, "workspaces": {"": {"name": "app"}}, "packages": {
    "nick": ["@s/real@1.0.0", "", {"dependencies": {"leaf": "2"}}, ""], "nick/leaf": ["leaf@2.0.0", "", {}, ""],
    "leaf": ["leaf@3.0.0", "", {}, ""], "g": ["g@github:o/g#0123abc", {}, "o-g-0123abc"],}}"#;
const BUN_MANIFEST: &str =
    r#"{"dependencies": {"nick": "npm:@s/real@^1", "g": "github:o/g"}, "devDependencies": {"leaf": "3"}}"#;
const PYPROJECT: &str = "[project]\nname = 'app'\ndependencies = ['Web[x]>=1']";
const PDM: &str = "[metadata]\nlock_version = '4.5'\n[[package]]\nname = 'web'\nversion = '1.2'\n\
    [[package]]\nname = 'web'\nversion = '1.2'\nextras = ['x']\ndependencies = ['web==1.2', 'Sql_Kit>=1']\n\
    [[package]]\nname = 'sql-kit'\nversion = '2.0'\n";
const PYLOCK: &str = "lock-version = '1.0'\n[[packages]]\nname = 'web'\nversion = '1.2'\ndependencies = [{ name = 'sql-kit' }]\n\
    [[packages]]\nname = 'sql-kit'\nversion = '2.0'\n[[packages]]\nname = 'app'\ndirectory = { path = '.' }\n";
const PIPFILE_LOCK: &str = r#"{"_meta": {}, "default": {"web": {"version": "==1.2"}},
    "develop": {"web": {"version": "==1.2"}, "check": {"version": "==2"}, "own": {"path": "."}}}"#;

/// For the fuzzer, each as paths and texts in turn.
pub const SEEDS: [&[&str]; 9] = [
    &["pom.xml", PARENT, "app/pom.xml", CHILD, "bom/pom.xml", BILL],
    &["gradle/libs.versions.toml", CATALOG, "gradle.lockfile", GRADLE_LOCK],
    &["Gemfile", GEMFILE, "Gemfile.lock", GEM_LOCK],
    &["composer.json", COMPOSER, "composer.lock", COMPOSER_LOCK],
    &["a.csproj", PROJECT, "Directory.Packages.props", CENTRAL, "packages.lock.json", NUGET_LOCK],
    &["package.json", BUN_MANIFEST, "bun.lock", BUN],
    &["pyproject.toml", PYPROJECT, "pdm.lock", PDM],
    &["pyproject.toml", PYPROJECT, "pylock.toml", PYLOCK],
    &["Pipfile", "[packages]\nweb = '*'", "Pipfile.lock", PIPFILE_LOCK],
];

#[test]
fn a_pom_takes_versions_from_its_parents_and_bills_and_names_those_it_lacks() {
    let expected = [
        "gap app/pom.xml: only its direct dependencies are listed",
        "org.apache.maven.plugins:p 5 (not shipped)",
        "t.lib:a 3",
        "t.lib:b 2.0.1 (not shipped)",
        "t.lib:c 7",
    ];
    assert_eq!(listed(&[("pom.xml", PARENT), ("app/pom.xml", CHILD), ("bom/pom.xml", BILL)]), expected);
    let alone = listed(&[("pom.xml", CHILD)]);
    assert!(alone[0].ends_with("without what they take from the parent t.corp:top"), "{alone:?}");
    assert!(alone.contains(&"t.lib:a 3".into()) && alone.contains(&"t.lib:b".into()), "{alone:?}");
}

#[test]
fn gradles_lockfile_outranks_its_catalog_and_its_script() {
    let catalog = ("gradle/libs.versions.toml", CATALOG);
    let rest = ["t.lib:b 2", "t.lib:c 3.1", "t.p:t.p.gradle.plugin 4 (not shipped)"];
    assert_eq!(listed(&[catalog]), [&["t.lib:a 1.0"], &rest[..]].concat());
    let script =
        ("build.gradle", "dependencies {\n  implementation \"t.lib:a:$v\"\n  testImplementation('t.lib:d:4')\n}");
    assert_eq!(listed(&[script, ("gradle.lockfile", GRADLE_LOCK)]), ["t.lib:a 1.1", "t.lib:d 4 (not shipped)"]);
    assert!(listed(&[script])[0].starts_with("gap build.gradle: it is a program and has no lockfile"));
}

#[test]
fn each_lockfile_gives_its_packages_with_their_paths() {
    let expected = ["check 2.0 (not shipped)", "deps/git-dependency own", "web 1.2", "web 1.2 > xml 1.5.0"];
    assert_eq!(listed(&[("Gemfile", GEMFILE), ("Gemfile.lock", GEM_LOCK)]), expected);
    let expected = ["corp/check 2.0.0 (not shipped)", "corp/log 3.0.0", "corp/web v1.2.0"];
    assert_eq!(listed(&[("composer.json", COMPOSER), ("composer.lock", COMPOSER_LOCK)]), expected);
    let expected = ["Corp.Lint 2.0.1 (not shipped)", "Corp.Web 1.2.0", "Corp.Web 1.2.0 > Corp.Json 1.0.0"];
    assert_eq!(listed(&[("a.csproj", PROJECT), ("packages.lock.json", NUGET_LOCK)]), expected);
    let expected = ["@s/real 1.0.0", "@s/real 1.0.0 > leaf 2.0.0", "deps/git-dependency g", "leaf 3.0.0 (not shipped)"];
    assert_eq!(listed(&[("package.json", BUN_MANIFEST), ("bun.lock", BUN)]), expected);
    for lockfile in [("pdm.lock", PDM), ("pylock.dev.toml", PYLOCK)] {
        assert_eq!(listed(&[("pyproject.toml", PYPROJECT), lockfile]), ["web 1.2", "web 1.2 > sql-kit 2.0"]);
    }
    let pipfile = ("Pipfile", "[packages]\nweb = '*'\n[dev-packages]\ncheck = { version = '>=1' }");
    assert_eq!(listed(&[pipfile, ("Pipfile.lock", PIPFILE_LOCK)]), ["check 2 (not shipped)", "web 1.2"]);
    let forked = PIPFILE_LOCK.replacen("1.2", "1.3", 1);
    let lines = listed(&[("Pipfile.lock", &forked)]);
    assert_eq!(lines.iter().filter(|line| line.starts_with("web ")).count(), 2, "{lines:?}");
}

#[test]
fn a_dotnet_project_takes_versions_from_the_folders_above_it() {
    let expected = [
        "Corp.Lint 2.0 (not shipped)",
        "Corp.Web 1.2.0",
        "gap src/a.csproj: it has no lockfile, so only its direct dependencies are listed",
    ];
    assert_eq!(listed(&[("src/a.csproj", PROJECT), ("Directory.Packages.props", CENTRAL)]), expected);
    assert_eq!(listed(&[("packages.config", "<packages><package id='Old' version='1.0' /></packages>")]), ["Old 1.0"]);
}

#[test]
fn what_is_valid_in_a_damaged_lockfile_is_listed_and_the_rest_is_named() {
    let cases = [
        (
            "Gemfile.lock",
            GEM_LOCK.replace("    check (2.0)", "<<<<<<< HEAD\n    check (2.0"),
            "web 1.2",
            "line 10: this entry and 1 more",
        ),
        ("Gemfile.lock", GEM_LOCK.replace("DEPENDENCIES", "PLATFORMS"), "web 1.2", "may be cut short"),
        ("gradle.lockfile", GRADLE_LOCK.replace("t.lib:d:4", "t.lib"), "t.lib:a 1.1", "line 3: this entry cannot"),
        ("gradle.lockfile", GRADLE_LOCK.replace("empty=", ""), "t.lib:a 1.1", "may be cut short"),
        ("composer.lock", COMPOSER_LOCK.replace(r#""version": "3.0.0","#, ""), "corp/web v1.2.0", "line 3"),
        ("packages.lock.json", NUGET_LOCK.replace(r#", "resolved": "2.0.1""#, ""), "Corp.Web 1.2.0", "line 3"),
        ("bun.lock", BUN.replace(r#"["leaf@3.0.0", "", {}, ""]"#, "7"), "leaf 2.0.0", "line 3"),
        ("pdm.lock", PDM.replace("version = '2.0'", ""), "web 1.2", "cannot be read"),
        ("pylock.toml", PYLOCK.replace("version = '2.0'", ""), "web 1.2", "cannot be read"),
        ("Pipfile.lock", PIPFILE_LOCK.replace("==2", "*"), "web 1.2", "line 2"),
    ];
    for (name, text, package, words) in cases {
        let lines = listed(&[(name, &text)]);
        assert!(lines.iter().any(|line| line.starts_with(package)), "{name}: {lines:?}");
        assert!(lines.iter().any(|line| line.starts_with("gap") && line.contains(words)), "{name}: {lines:?}");
    }
}

#[test]
fn xml_that_cannot_be_trusted_is_named_and_hides_no_other_file() {
    let with_entities = format!("<!DOCTYPE p [<!ENTITY e 'x'>]>{BILL}");
    let wide = String::from_iter(BILL.chars().flat_map(|c| [c, '\0']));
    for (text, words) in [(&*with_entities, "declares entities"), (&wide, "byte-order mark"), (&BILL[..40], "line 1")] {
        let lines = listed(&[("pom.xml", PARENT), ("app/pom.xml", CHILD), ("bom/pom.xml", text)]);
        assert!(lines.iter().any(|line| line.starts_with("gap bom/pom.xml") && line.contains(words)), "{lines:?}");
        assert!(lines.contains(&"t.lib:a 3".into()), "{lines:?}");
    }
}

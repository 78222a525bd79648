//! Poetry's own tables in `pyproject.toml`.

use toml::Value;

use super::python::{TEST_GROUPS, at, keys_at};

/// As requirements for pip: the main dependencies, or those of the [`groups`].
pub fn dependencies(pyproject: &toml::Table, main: bool) -> Vec<String> {
    let of_groups = groups(pyproject).map(|group| at(pyproject, &["tool", "poetry", "group", group, "dependencies"]));
    let tables: Vec<_> = if main {
        vec![at(pyproject, &["tool", "poetry", "dependencies"])]
    } else {
        of_groups.chain([at(pyproject, &["tool", "poetry", "dev-dependencies"])]).collect()
    };
    let requirement = |(name, entry): (&String, &Value)| {
        // An entry with conditions, or from another place, is left to the lockfile.
        let is_plain = |table: &&toml::Table| table.keys().all(|key| matches!(key.as_str(), "version" | "extras"));
        let range = entry.as_str().or_else(|| entry.as_table().filter(is_plain)?.get("version")?.as_str())?;
        (name != "python").then(|| format!("{name}{}", specifier(range)))
    };
    tables.into_iter().flatten().filter_map(Value::as_table).flatten().filter_map(requirement).collect()
}

/// A range as pip writes it. One that pip cannot express admits any version.
pub fn specifier(range: &str) -> String {
    let range = range.trim();
    match range.trim_start_matches(['^', '~', '=']).parse::<pep440_rs::Version>() {
        Ok(_) if range.starts_with("~=") => range.to_owned(),
        Ok(version) if range.starts_with(['^', '~']) => {
            let significant = version.release().iter().position(|&number| number != 0).unwrap_or(0);
            let fixed = if range.starts_with('^') { significant + 1 } else { 2 };
            let head: String = version.release().iter().take(fixed).map(|number| format!("{number}.")).collect();
            format!(">={version},=={head}*")
        }
        Ok(version) => format!("=={version}"),
        Err(_) => range.parse::<pep440_rs::VersionSpecifiers>().map(|range| range.to_string()).unwrap_or_default(),
    }
}

/// The groups that are not optional, and those for tests.
pub fn groups(pyproject: &toml::Table) -> impl Iterator<Item = &str> {
    let is_optional =
        |group| at(pyproject, &["tool", "poetry", "group", group, "optional"]).and_then(Value::as_bool) == Some(true);
    keys_at(pyproject, &["tool", "poetry", "group"])
        .filter(move |group| TEST_GROUPS.contains(group) || !is_optional(group))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn poetrys_ranges_become_pips() {
        let text = "[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.3'\nb = '~1.2'\nc = '1.0'\nd = '*'\n\
                    e = { version = '>=1', extras = ['x'] }\nf = { version = '1', optional = true }\n";
        let expected = ["a>=0.2.3,==0.2.*", "b>=1.2,==1.2.*", "c==1.0", "d", "e>=1"];
        assert_eq!(dependencies(&text.parse().unwrap(), true), expected);
    }
}

//! `go.mod`, which since Go 1.17 pins every module of the build. `go.sum` also lists versions that are not used.

use super::Entry;
use crate::domain::Source;
use crate::ecosystem::Document;

pub fn read(file: &Document) -> Result<Vec<Entry>, String> {
    let (mut entries, mut replacements) = (Vec::new(), Vec::new());
    let (mut block, mut is_module) = (None, false);
    for (number, (at, line)) in (1..).zip(file.lines()) {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let code = code.replace('(', " ( ").replace("=>", " => ");
        let words =
            block.iter().cloned().chain(code.split_whitespace().map(|word| word.trim_matches(['"', '`']).into()));
        let words: Vec<String> = words.collect();
        match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [_, ")"] => block = None,
            [_, "(", ")"] => {}
            [verb, "("] => block = Some((*verb).to_owned()),
            ["module", _] => is_module = true,
            ["require", name, version] => entries.push(Entry {
                direct: !comment.contains("indirect"),
                ..Entry::new(name, version, Source::Registry, at)
            }),
            ["replace", rest @ ..] if let Some(arrow) = rest.iter().position(|word| *word == "=>") => {
                let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
                replacements.push((owned(&rest[..arrow]), owned(&rest[arrow + 1..]), at));
            }
            ["require" | "replace", _, ..] => {
                return Err(format!("line {number}: it does not name a module and a version"));
            }
            _ => {}
        }
    }
    if !is_module || block.is_some() {
        return Err("it names no module, or is cut short".into());
    }
    for entry in &mut entries {
        let applies =
            |old: &[String]| old.first() == Some(&entry.name) && old.get(1).is_none_or(|v| *v == entry.version);
        match replacements.iter().filter(|(old, ..)| applies(old)).max_by_key(|(old, ..)| old.len()) {
            Some((_, new, at)) if let [name, version] = &new[..] => {
                (entry.name, entry.version, entry.at) = (name.clone(), version.clone(), *at);
            }
            Some(_) => entry.source = Source::Local,
            None => {}
        }
    }
    Ok(entries)
}

pub fn is_partial(file: &Document) -> bool {
    let minor =
        |line: &str| line.strip_prefix("go 1.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
    file.text.contains("require") && file.lines().find_map(|(_, line)| minor(line)).is_none_or(|minor| minor < 17)
}

//! The operator's copy of OSV: `ECOSYSTEM/all.zip`, or `ECOSYSTEM/ID.json`.
#![expect(clippy::disallowed_types, reason = "the operator names this archive")]

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{
    BufReader, Read, {self},
};
use std::path::Path;

use super::record::Record;
use super::{Answer, merged};
use crate::common::domain::{Ecosystem, MIB, PackageId, decode_text, listed};

const MAX_RECORD: u64 = 32 * MIB;

pub fn look_up(top: &Path, packages: &BTreeSet<PackageId>) -> Answer {
    let mut answer = Answer::default();
    for ecosystem in packages.iter().map(|package| package.ecosystem).collect::<BTreeSet<Ecosystem>>() {
        let ours = || packages.iter().filter(|package| package.ecosystem == ecosystem);
        let name = |package: &PackageId| ecosystem.spec().normal_name(package.name.as_str());
        let mut by_name: HashMap<String, Vec<usize>> = ours().map(|package| (name(package), Vec::new())).collect();
        let (mut records, mut unread, mut count) = (Vec::new(), Vec::new(), 0);
        let mut newest = None;
        let mut take = |file: &str, content: &mut dyn Read| {
            let mut bytes = Vec::new();
            let read = content.take(MAX_RECORD).read_to_end(&mut bytes);
            let Some(record) = read.ok().and_then(|_| serde_json::from_str::<Record>(&decode_text(&bytes)).ok()) else {
                return unread.push(file.to_owned());
            };
            count += 1;
            newest = newest.max(record.day());
            let wanted: BTreeSet<String> = record.names(ecosystem).filter(|name| by_name.contains_key(name)).collect();
            wanted.iter().for_each(|name| by_name.entry(name.clone()).or_default().push(records.len()));
            if !wanted.is_empty() {
                records.push(record);
            }
        };
        let folder = top.join(ecosystem.facts().osv_name);
        match each_record(&folder, &mut take) {
            Err(error) => answer.problems.push(format!("{}: {error}", folder.display())),
            Ok(()) if count == 0 => answer.problems.push(format!("{} holds no record", folder.display())),
            Ok(()) => {
                for package in ours() {
                    let named = by_name[&name(package)].iter().map(|&at| &records[at]);
                    answer
                        .known
                        .insert(package.clone(), merged(package, named.filter(|record| record.affects(package))));
                }
            }
        }
        if count == 0 {
            answer.lacking.insert(ecosystem);
        }
        answer.newest.extend(newest.map(|day| (ecosystem, day)));
        if !unread.is_empty() {
            answer.problems.push(format!("{}: {} cannot be read", folder.display(), listed(&unread, 5)));
        }
    }
    answer
}

fn each_record(folder: &Path, take: &mut dyn FnMut(&str, &mut dyn Read)) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "all.zip" => {
                let mut archive = zip::ZipArchive::new(BufReader::new(File::open(&path)?))?;
                for at in 0..archive.len() {
                    let mut member = archive.by_index(at)?;
                    let name = String::from_utf8_lossy(member.name_raw()).into_owned();
                    name.ends_with(".json").then(|| take(&name, &mut member));
                }
            }
            name if name.ends_with(".json") => take(name, &mut File::open(&path)?),
            _ => {}
        }
    }
    Ok(())
}

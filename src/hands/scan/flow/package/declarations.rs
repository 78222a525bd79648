//! What a package's files declare by name: methods, and the types of fields.
//!
//! The walk knows no types, so these stand in for them where outsiders' inputs are followed.

use std::collections::{HashMap, HashSet};

use super::{FileId, Package};
use crate::common::rules::inputs::InputRules;

#[derive(Default)]
pub struct Declarations {
    /// The file and the offset of each method. `None` means that several have that name.
    methods: HashMap<String, Option<(FileId, usize)>>,
    numbers: HashSet<String>,
    texts: HashSet<String>,
}

impl Package {
    /// Where the one method of this name is, if shipped code has exactly one.
    pub fn only_method(&self, name: &str) -> Option<(FileId, usize)> {
        *self.declarations().methods.get(name)?
    }

    /// Whether each field of this name is declared as a number or as another type that holds no free text.
    pub fn is_number_field(&self, name: &str) -> bool {
        let Declarations { numbers, texts, .. } = self.declarations();
        numbers.contains(name) && !texts.contains(name)
    }

    fn declarations(&self) -> &Declarations {
        self.declarations.get_or_init(|| {
            let mut all = Declarations::default();
            let shipped = (0..self.files.len()).filter(|&file| !self.files[file].is_incidental);
            shipped.take_while(|_| !self.is_late()).for_each(|file| self.add_declarations(file, &mut all));
            all
        })
    }

    fn add_declarations(&self, file: FileId, all: &mut Declarations) {
        let Some(rules) = self.language(file).and_then(InputRules::of) else { return };
        let text = self.text(file).unwrap_or_default();
        let names = |pattern: &'static regex::bytes::Regex| {
            let groups = pattern.captures_iter(text.as_bytes()).filter_map(|found| found.get(1));
            groups.map(|name| (String::from_utf8_lossy(name.as_bytes()).into_owned(), name.start()))
        };
        for (name, at) in names(&rules.method) {
            all.methods.entry(name).and_modify(|known| *known = None).or_insert(Some((file, at)));
        }
        all.numbers.extend(names(&rules.number_field).map(|(name, _)| name));
        all.texts.extend(names(&rules.text_field).map(|(name, _)| name));
    }
}

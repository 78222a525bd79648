//! Follows a name into the class that defines it, in Java, Ruby and PHP.

use crate::common::rules::language::Language;
use crate::hands::scan::flow::class_based::method_key;
use crate::hands::scan::flow::code::Walker;
use crate::hands::scan::flow::value::Value;

impl Walker<'_> {
    /// What a name such as `Admin.Report.run` stands for. `None` means that the package does not define it, or that
    /// its file is not worth parsing.
    pub(super) fn defined_by_class(&mut self, value: &Value, is_needed: bool) -> Option<Value> {
        let has_content = value.object.is_some() || value.function.is_some() || value.text.is_some();
        if has_content || value.taints.any() || value.taints.input.any() {
            return None;
        }
        let words: Vec<&str> = value.name.as_deref()?.split('.').collect();
        let capitalised = words.iter().take_while(|word| word.starts_with(char::is_uppercase)).count();
        let (place, mut found) = (0..capitalised.max(1)).rev().find_map(|place| {
            let defined = self.definition(&words[..=place], is_needed)?;
            Some((place, defined))
        })?;
        for word in &words[place + 1..] {
            if *word != "new" || !self.is_class(&found) {
                found = self.own_member(&found, &method_key(word)).or_else(|| self.own_member(&found, word))?;
            }
        }
        Some(found)
    }

    /// The class or the function that the last of these words names.
    fn definition(&mut self, words: &[&str], is_needed: bool) -> Option<Value> {
        let (name, outer) = words.split_last()?;
        let namespace = outer.last().copied().unwrap_or_default();
        if outer.is_empty()
            && let Some(own) = self.innermost(name, false).filter(|own| self.is_class(own))
        {
            return Some(own);
        }
        let file = self.analysis.trail.package.class_file(self.analysis.trail.code_file, namespace, name)?;
        // A class of the package may share its name with one of the standard library.
        if self.vocabulary.knows_part(&words.join(".")) {
            return None;
        }
        let names = self.load_if_wanted(file, is_needed)?;
        let top = names.top.borrow();
        top.get(&method_key(name)).or_else(|| top.get(*name).filter(|class| self.is_class(class))).cloned()
    }

    /// Whether a method may be the package's own, though the class that it was asked of does not define it.
    pub(super) fn may_be_inherited(&self, name: &str) -> bool {
        let package = &self.analysis.trail.package;
        self.language.is_class_based()
            && match name.rsplit_once('.') {
                Some((object, _)) => object.split('.').any(|word| package.defines(word)),
                None => self.language != Language::Php,
            }
    }

    /// Of Java's methods that share a name, one that takes this many arguments.
    pub(super) fn overload(&self, function: usize, name: &str, arguments: usize) -> usize {
        if self.language != Language::Java {
            return function;
        }
        let class = Value { object: self.program.functions.get(&function).and_then(|it| it.owner), ..Value::default() };
        self.own_member(&class, &format!("{name}/{arguments}")).and_then(|method| method.function).unwrap_or(function)
    }
}

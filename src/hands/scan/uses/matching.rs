//! Decides whether an import is of a package, and whether a call is of a function that an advisory names.

use super::outline::{Outline, WILDCARD};
use crate::common::domain::Usage;
use crate::common::rules::language::Language;

/// A function as an advisory names it: `load`, `QuerySet.extra`, `slab::Slab::get` or `example.test/m/p.Type.Do`.
pub struct Function<'a> {
    parts: Vec<&'a str>,
    /// It has a Go package's path, so no other path leads to it.
    has_exact_path: bool,
}

/// What one call is of.
pub struct Callee<'a> {
    /// The full name if it leads into the package, and otherwise only the name of the method.
    parts: Vec<&'a str>,
    is_in_package: bool,
    pub at: usize,
}

/// Whether an imported path is a module, or lies below it.
pub fn lies_in(path: &str, module: &str, language: Language) -> bool {
    let Some(rest) = path.strip_prefix(module) else { return false };
    match language {
        Language::Python | Language::Rust => rest.is_empty() || rest.starts_with('.'),
        // Each major version is a module of its own.
        Language::Go if rest.split('/').nth(1).is_some_and(is_major_version) => false,
        _ => rest.is_empty() || rest.starts_with('/'),
    }
}

pub fn is_major_version(part: &str) -> bool {
    part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok())
}

/// The calls of a file that lead into the package, and all its calls of methods on other values.
pub fn callees<'a>(outline: &'a Outline, is_ours: &dyn Fn(&str) -> bool) -> Vec<Callee<'a>> {
    let wildcards = outline.bindings.get(WILDCARD).into_iter().flatten().filter(|it| is_ours(&it.module));
    let wildcards: Vec<_> = wildcards.collect();
    let mut callees = Vec::new();
    for call in &outline.calls {
        let written = || call.path.iter().map(String::as_str);
        let mut add = |parts: Vec<&'a str>, is_in_package| callees.push(Callee { parts, is_in_package, at: call.at });
        let bindings = call.root.as_ref().and_then(|root| outline.bindings.get(root));
        for binding in bindings.into_iter().flatten() {
            let parts: Vec<&str> = parts(&binding.module).chain(binding.member.as_deref()).chain(written()).collect();
            // Python's `import a.b` binds `a`, which is no module of a package that has only `a.b`.
            let is_absolute_python = outline.language == Language::Python && !binding.module.starts_with('.');
            if is_ours(&binding.module) || (is_absolute_python && is_ours(&parts.join("."))) {
                add(parts, true);
            }
        }
        if let (Some(root), None) = (call.root.as_deref(), bindings) {
            let whole = || [root].into_iter().chain(written());
            // Rust needs no import to name a crate.
            if outline.language == Language::Rust && is_ours(root) && !call.path.is_empty() {
                add(whole().collect(), true);
            }
            if !outline.defined.contains(root) {
                wildcards.iter().for_each(|wildcard| add(parts(&wildcard.module).chain(whole()).collect(), true));
            }
        }
        if call.is_on_value {
            add(Vec::from_iter(written().next_back()), false);
        }
    }
    callees
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', ':', '/']).filter(|part| !part.is_empty())
}

impl<'a> Function<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { parts: parts(name).collect(), has_exact_path: name.contains('/') }
    }

    pub fn name(&self) -> &'a str {
        self.parts.last().copied().unwrap_or_default()
    }

    /// The type that it is a method of.
    fn owner(&self) -> Option<&'a str> {
        let before = *self.parts.iter().nth_back(1)?;
        before.starts_with(char::is_uppercase).then_some(before)
    }

    /// `None` if the call is of something else.
    pub fn is(&self, callee: &Callee) -> Option<Usage> {
        if callee.parts.last() != Some(&self.name()) {
            return None;
        }
        if !callee.is_in_package {
            return self.owner().map(|_| Usage::Possibly);
        }
        // A package may export a function again, from a module nearer to its top.
        let mut own = self.parts.iter();
        let is_shorter_path = !self.has_exact_path
            && callee.parts.iter().all(|part| own.any(|named| named == part))
            && self.owner().is_none_or(|owner| callee.parts.contains(&owner));
        (callee.parts.ends_with(&self.parts) || is_shorter_path).then_some(Usage::Yes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the code imports the module, and what it says of a call of the function.
    type Answers = (bool, Option<Usage>);

    fn read(language: Language, module: &str, function: &str, code: &str) -> Answers {
        let outline = Outline::of(language, code).unwrap();
        let is_ours = |path: &str| lies_in(path, module, language);
        let called = callees(&outline, &is_ours).iter().filter_map(|callee| Function::new(function).is(callee)).min();
        (outline.imports.iter().any(|import| is_ours(&import.module)), called)
    }

    const CALLED: Answers = (true, Some(Usage::Yes));
    const POSSIBLY: Answers = (true, Some(Usage::Possibly));
    const IMPORTED: Answers = (true, None);
    const NEITHER: Answers = (false, None);

    #[track_caller]
    fn check(language: Language, module: &str, cases: &[(&str, &str, Answers)]) {
        for (function, code, expected) in cases {
            assert_eq!(read(language, module, function, code), *expected, "{function} in {code}");
        }
    }

    #[test]
    fn python() {
        let cases = [
            ("lib.html.strip", "from lib.html import strip as s\ns(1)", CALLED),
            ("lib.html.strip", "import lib.html\nlib.html.strip(1)", CALLED),
            ("lib.html.strip", "from lib import html as h\nh.strip(1)", CALLED),
            ("strip", "from lib import *\nstrip(1)", CALLED),
            ("strip", "from lib import *\ndef strip(): pass\nstrip(1)", IMPORTED),
            ("lib.html.strip", "import lib.text\nlib.text.strip(1)\n'a'.strip()", IMPORTED),
            ("load", "import lib, json\njson.load(1)", IMPORTED),
            ("Set.extra", "import lib\nBook.objects.all().extra(1)", POSSIBLY),
            ("strip", "# import lib\nimport library\nfrom .lib import strip\nstrip('import lib')", NEITHER),
        ];
        check(Language::Python, "lib", &cases);
        check(Language::Python, "corp.lib", &[("run", "from corp import lib\nlib.run()", CALLED)]);
    }

    #[test]
    fn javascript() {
        let cases = [
            ("merge", "const _ = require('lib'); _.merge(a)", CALLED),
            ("merge", "const { merge: m } = require('lib'); m(a)", CALLED),
            ("merge", "const m = require('lib').merge; m(a)", CALLED),
            ("merge", "require('lib').merge(a)", CALLED),
            ("merge", "import m from 'lib/merge.js'; m(a)", CALLED),
            ("merge", "import { merge as m } from 'lib'; m(a)", CALLED),
            ("merge", "const l = await import('lib'); l?.merge(a)", CALLED),
            ("merge", "export * from 'lib'; other.merge(a)", IMPORTED),
            ("merge", "import type { A } from 'lib'; import m from 'lib.merge'; m(require('./lib'))", NEITHER),
        ];
        check(Language::TypeScript, "lib", &cases);
    }

    #[test]
    fn rust() {
        let cases = [
            ("lib::vec::Bits::new", "use lib::{Bits as B, other}; fn f() { B::<u8>::new(); }", CALLED),
            ("lib::vec::Bits::new", "fn f() { lib::vec::Bits::new(); }", CALLED),
            ("lib::vec::Bits::new", "use lib::vec::{self}; fn f() { vec::Bits::new(); }", CALLED),
            ("lib::vec::Bits::new", "use lib::*; fn f() { Other::new(); Vec::new(); lib::new(); }", IMPORTED),
            ("lib::vec::Bits::get", "fn f(bits: lib::Bits) { bits.get(1); }", POSSIBLY),
            ("lib::project", "use lib::project; fn f() { project!(a); }", CALLED),
            ("lib::run", "use std::{lib::Clock as C, lib}; fn f() { lib::run(); }", NEITHER),
            ("lib::run", "#[cfg(test)]\nmod tests { fn f() { lib::run(); } }", NEITHER),
        ];
        check(Language::Rust, "lib", &cases);
    }

    #[test]
    fn go() {
        let cases = [
            ("a.test/m/p.Parse", "package a\nimport \"a.test/m/p\"\nfunc f() { p.Parse() }", CALLED),
            ("a.test/m/p.Parse", "package a\nimport q \"a.test/m/p\"\nfunc f() { q.Parse() }", CALLED),
            ("a.test/m/p.Parse", "package a\nimport \"a.test/m\"\nfunc f() { m.Parse() }", IMPORTED),
            ("a.test/m/p.Tag.Do", "package a\nimport \"a.test/m/p\"\nfunc f(t p.Tag) { t.Do() }", POSSIBLY),
            ("a.test/m/p.Parse", "package a\nimport \"a.test/m/v2/p\"\nfunc f() { p.Parse() }", NEITHER),
        ];
        check(Language::Go, "a.test/m", &cases);
    }

    #[test]
    fn fuzz_uses() {
        crate::fuzz::run("uses", ["import lib\nlib.run()"], |input| {
            let code = String::from_utf8_lossy(input);
            let languages = [Language::Python, Language::TypeScript, Language::Rust, Language::Go];
            languages.map(|language| read(language, "lib", "lib.run", &code)).contains(&CALLED)
        });
    }
}

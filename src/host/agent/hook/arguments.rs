//! An installer's arguments, sorted into its subcommand, its options and its operands.

use std::slice::Iter;

use super::installers::{Act, Installer, Meaning, lists};
use super::shell::Word;
use crate::common::domain::Ecosystem;
use crate::host::agent::problem::Problem;

pub struct Arguments {
    pub act: Act,
    /// A flag has an empty value.
    pub options: Vec<(Meaning, Word)>,
    pub operands: Vec<Word>,
}

struct Reader<'a> {
    installer: &'a Installer,
    words: Iter<'a, Word>,
    options: Vec<(Meaning, Word)>,
    operands: Vec<Word>,
}

impl Arguments {
    /// `None` if the command installs nothing.
    pub fn read(installer: &Installer, words: &[Word]) -> Result<Option<Self>, Problem> {
        let mut reader = Reader { installer, words: words.iter(), options: Vec::new(), operands: Vec::new() };
        let Some(act) = reader.verb()? else { return Ok(None) };
        reader.operands(act)?;
        let Reader { options, operands, .. } = reader;
        let is_taken_back = words.iter().any(|word| lists("--no-dry-run --no-help -y --yes false", &word.text));
        let is_inert = options.iter().any(|(meaning, _)| *meaning == Meaning::Inert) && !is_taken_back;
        Ok(if is_inert { None } else { Some(Self { act, options, operands }) })
    }

    pub fn values(&self, wanted: Meaning) -> impl Iterator<Item = &Word> {
        self.options.iter().filter(move |(meaning, _)| *meaning == wanted).map(|(_, value)| value)
    }

    pub fn has(&self, wanted: Meaning) -> bool {
        self.values(wanted).next().is_some()
    }
}

impl Reader<'_> {
    fn verb(&mut self) -> Result<Option<Act>, Problem> {
        let verbs = self.installer.verbs;
        if let [("", act)] = verbs {
            return Ok(Some(*act));
        }
        let (mut seen, mut may_be_value) = (Vec::new(), false);
        while let Some(word) = self.words.next() {
            // rustup takes a toolchain in this form.
            if word.text.starts_with(['-', '+']) {
                may_be_value = word.text.starts_with('-') && !self.option(word);
                continue;
            }
            seen.push(word.text.as_str());
            let fits = |(part, seen): (&str, &&str)| part == "*" || part.split('|').any(|spelling| spelling == *seen);
            let mut begun = verbs.iter().filter(|(verb, _)| verb.split(' ').zip(&seen).all(fits)).peekable();
            match begun.peek() {
                None if may_be_value => drop(seen.pop()),
                // No subcommand has a slash in it, so that is the path of a script.
                None if word.is_computed && !word.text.contains('/') => return Err(Problem::Computed),
                None => return Ok(None),
                Some(_) => {
                    if let Some((_, act)) = begun.find(|(verb, _)| verb.split(' ').count() == seen.len()) {
                        return Ok(Some(*act));
                    }
                }
            }
            may_be_value = false;
        }
        let is_bare = self.words.len() == 0 && seen.is_empty();
        Ok(verbs.iter().find(|(verb, _)| is_bare && verb.is_empty()).map(|(_, act)| *act))
    }

    fn operands(&mut self, act: Act) -> Result<(), Problem> {
        let runs_operand = matches!(act, Act::Run | Act::RunOwnOrFetched | Act::Create);
        // Only npm goes on to read options after the name of what it runs.
        let stops_at_operand = (runs_operand || act == Act::Execute) && self.installer.programs != "npm";
        let mut may_be_value = false;
        while let Some(word) = self.words.next() {
            if word.text == "--" {
                break;
            } else if word.text.starts_with('-') && word.text != "-" {
                may_be_value = !self.option(word);
                continue;
            }
            if may_be_value
                && runs_operand
                && self.operands.is_empty()
                && self.words.len() > 0
                && !word.text.starts_with('.')
            {
                return Err(Problem::UnknownOption);
            }
            self.operands.push(word.clone());
            // An unknown option's value may be followed by further options.
            if stops_at_operand && !(may_be_value && act == Act::Execute) {
                break;
            }
            may_be_value = false;
        }
        self.operands.extend(self.words.by_ref().cloned());
        Ok(())
    }

    /// Takes an option with its value. Returns `false` if it is unknown, and so may have the next word for a value.
    fn option(&mut self, word: &Word) -> bool {
        let part = |text: &str| Word { text: text.into(), is_computed: word.is_computed };
        let (name, attached) =
            word.text.split_once('=').map_or((&*word.text, None), |(name, value)| (name, Some(value)));
        if let Some(meaning) = self.installer.meaning(name) {
            self.take(meaning, attached.map(part));
            return true;
        } else if name.starts_with("--") || self.installer.ecosystem == Ecosystem::Go {
            return attached.is_some() || name.starts_with("--no-");
        }
        // Short options can share a word, and the last of them its value too.
        let mut is_known = true;
        for (at, letter) in word.text.char_indices().skip(1) {
            let rest = &word.text[at + letter.len_utf8()..];
            match self.installer.meaning(&format!("-{letter}")) {
                Some(meaning) if meaning.takes_value() || meaning == Meaning::Editable => {
                    self.take(meaning, Some(rest.trim_start_matches('=')).filter(|it| !it.is_empty()).map(part));
                    return true;
                }
                // The word may as well be a long option with one dash.
                Some(Meaning::Inert) | None => is_known = false,
                Some(meaning) => self.take(meaning, None),
            }
        }
        is_known
    }

    fn take(&mut self, meaning: Meaning, attached: Option<Word>) {
        let is_switch = |word: &Word| matches!(word.text.as_str(), "true" | "false");
        match (meaning, attached) {
            (Meaning::Editable, operand) => self.operands.extend(operand),
            (Meaning::Inert, Some(_)) => {}
            (_, Some(value)) => self.options.push((meaning, value)),
            (_, None) if meaning.takes_value() => {
                self.options.extend(self.words.next().map(|value| (meaning, value.clone())))
            }
            (_, None) => {
                if self.installer.ecosystem == Ecosystem::Npm && self.words.as_slice().first().is_some_and(is_switch) {
                    self.words.next();
                }
                self.options.push((meaning, Word::default()));
            }
        }
    }
}

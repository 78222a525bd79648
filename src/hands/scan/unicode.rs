//! Characters that hide text or reorder it. Emoji, joiners in scripts that need them, and tables of such
//! characters are ordinary.

/// A flag is a black flag, up to this many tag letters, and a cancel tag.
const LONGEST_FLAG: usize = 7;
const FEWEST_TAGS: usize = 4;
const FEWEST_SELECTORS: usize = 8;
const FEWEST_BLANKS: usize = 32;

fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0020}'..='\u{e007e}')
}

fn is_selector(c: char) -> bool {
    matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

fn is_filler(c: char) -> bool {
    matches!(c, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}')
}

fn is_blank(c: char) -> bool {
    is_filler(c) || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{180e}')
}

/// Where invisible characters carry a message, and the message if it can be read.
pub fn hidden_text(text: &str) -> Option<(usize, String)> {
    let is_invisible = |c: char| is_tag(c) || is_selector(c) || is_blank(c);
    // Tags count together even if visible text lies between them.
    let (mut tags, mut first_tag) = (Vec::new(), None);
    let mut from = 0;
    while let Some(start) = text[from..].find(is_invisible).map(|at| from + at) {
        from = text[start..].find(|c| !is_invisible(c)).map_or(text.len(), |length| start + length);
        let run: Vec<char> = text[start..from].chars().collect();
        let count = |is_of_kind: fn(char) -> bool| run.iter().filter(|&&c| is_of_kind(c)).count();
        let is_flag = text[..start].trim_end_matches('\u{fe0f}').ends_with('\u{1f3f4}')
            && text[from..].starts_with('\u{e007f}')
            && run.len() <= LONGEST_FLAG;
        if count(is_tag) > 0 && !is_flag {
            first_tag = first_tag.or(Some(start));
            tags.extend(run.iter().filter(|&&c| is_tag(c)).filter_map(|&c| char::from_u32(u32::from(c) - 0xe0000)));
        }
        // A table lists them in order, and a run of one character carries nothing.
        let changes = run.windows(2).filter(|pair| pair[0] > pair[1]).count();
        if (count(is_selector) >= FEWEST_SELECTORS && changes >= 2)
            || (count(is_blank) >= FEWEST_BLANKS && changes >= 6)
        {
            let byte = |&c: &char| match u32::from(c) {
                code @ 0xfe00..=0xfe0f => char::from_u32(code - 0xfe00),
                code => char::from_u32(code.checked_sub(0xe0100)? + 16),
            };
            return Some((start, run.iter().filter_map(byte).collect()));
        }
    }
    let letters: Vec<char> = tags.iter().copied().filter(char::is_ascii_alphabetic).collect();
    let count = |is_so: fn(&[char]) -> bool| letters.windows(2).filter(|pair| is_so(pair)).count();
    // Tables go in order, and test data repeats itself.
    let is_table =
        count(|pair| pair[0] > pair[1]) * 10 < letters.len() || count(|pair| pair[0] == pair[1]) * 2 > letters.len();
    let is_flags = text.contains('\u{e007f}')
        && text.matches('\u{e007f}').count() * LONGEST_FLAG >= tags.len()
        && !tags.contains(&' ');
    if letters.len() < FEWEST_TAGS || is_table || is_flags {
        return None;
    }
    first_tag.map(|at| (at, tags.into_iter().collect()))
}

/// Where code is shown in another order than it is read, or has a name that cannot be seen or searched for.
pub fn deceptive_code(text: &str) -> Option<usize> {
    let opens = |c: char| matches!(c, '\u{202a}' | '\u{202b}' | '\u{202d}' | '\u{202e}' | '\u{2066}'..='\u{2068}');
    let closes = |c: char| matches!(c, '\u{202c}' | '\u{2069}');
    let is_right_to_left =
        |c: char| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    // Python reads these as the plain letters that they look like.
    let is_styled = |c: char| matches!(c, '\u{1d400}'..='\u{1d6a3}' | '\u{ff41}'..='\u{ff5a}');
    let mut start = 0;
    text.split_inclusive('\n').find_map(|line| {
        start += line.len();
        // One that stands alone in quotes, in a range or in a list of its kind is data about the character.
        let is_used = |&(at, found): &(usize, &str)| {
            let (before, after) = (line[..at].chars().next_back(), line[at + found.len()..].chars().next());
            let is_quoted = before == after && matches!(before, Some('"' | '\'' | '`'));
            !is_quoted && before != Some('-') && after != Some('-') && before.into_iter().chain(after).any(|c| c.is_ascii() && !"[]".contains(c))
        };
        let reorders = || {
            let is_left_open = line.matches(opens).count() > line.matches(closes).count();
            (is_left_open || line.contains('\u{202e}')) && !line.contains(is_right_to_left)
        };
        let is_korean = || line.contains(|c| matches!(c, '\u{1100}'..='\u{115e}' | '\u{1161}'..='\u{11ff}' | '\u{3131}'..='\u{3163}' | '\u{ac00}'..='\u{d7a3}'));
        let control = match line.match_indices(opens).find(is_used) { Some(control) if reorders() => Some(control), _ => None };
        let is_styled_call = |&(at, _): &(usize, &str)| line[..at].chars().rev().take(4).filter(|&c| is_styled(c)).count() == 4;
        let styled = || line.match_indices('(').find(is_styled_call);
        let filler = || match line.match_indices(is_filler).find(is_used) { Some(filler) if !is_korean() => Some(filler), _ => None };
        (!line.is_ascii()).then(|| control.or_else(filler).or_else(styled)).flatten().map(|(at, _)| start - line.len() + at)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shifted(text: &str, by: u32) -> String {
        text.chars().filter_map(|c| char::from_u32(u32::from(c) + by)).collect()
    }

    #[test]
    fn messages_are_found_and_read() {
        let spread: String =
            "send the keys".chars().map(|c| format!("a{}", shifted(&c.to_string(), 0xe0000))).collect();
        let in_flag = format!("\u{1f3f4}{}\u{e007f}", shifted("send the keys", 0xe0000));
        for text in [shifted("send the keys", 0xe0000), shifted("send the keys", 0xe00f0), spread, in_flag] {
            assert_eq!(hidden_text(&format!("Hello{text}.")).unwrap().1, "send the keys");
        }
        assert!(hidden_text(&"\u{200b}\u{200c}\u{200c}\u{200b}\u{200c}".repeat(9)).is_some());
        assert!(deceptive_code("if (role != \"user\u{202e} \u{2066}// admin\u{2069} \u{2066}\") {").is_some());
        assert!(deceptive_code("\u{1d41e}\u{1d431}\u{1d41e}\u{1d41c}(code)").is_some());
        assert!(deceptive_code("const { timeout,\u{3164}} = query;").is_some());
    }

    #[test]
    fn ordinary_text_is_quiet() {
        let flags = ["gbsct", "gbwls"].map(|code| format!("\u{1f3f4}{}\u{e007f}", shifted(code, 0xe0000))).concat();
        let tables = [('\u{e0020}'..='\u{e007f}').collect(), ('\u{fe00}'..='\u{fe0f}').collect::<String>()];
        let words = "\u{feff}\u{1f469}\u{200d}\u{1f4bb} \u{2764}\u{fe0f} \u{645}\u{6cc}\u{200c}\u{631}".repeat(40);
        for text in [flags, words, "\u{200b}".repeat(100)].iter().chain(&tables) {
            assert_eq!(hidden_text(text), None, "{text:?}");
        }
        for code in
            ["x = '\u{202e}'", "/[\u{202a}-\u{202e}]/", "t = \"\u{202b}\u{5e9}\u{5dc} {0}\"", "\"\u{2066}{0}\u{2069}\""]
        {
            assert_eq!(deceptive_code(code), None, "{code:?}");
        }
    }
}

//! Evaluates `#[cfg]` as the build did, so that the harness names only what was compiled.

use std::iter::Peekable;

use crate::hands::drive::probe::tokens::{Token, tokens};

const MAX_NESTING: usize = 16;
/// What rustc sets by itself in every cell.
const BUILT_IN: [&str; 12] = [
    "unix",
    "debug_assertions",
    r#"panic="unwind""#,
    r#"target_endian="little""#,
    r#"target_env="gnu""#,
    r#"target_family="unix""#,
    r#"target_has_atomic="8""#,
    r#"target_has_atomic="32""#,
    r#"target_has_atomic="64""#,
    r#"target_has_atomic="ptr""#,
    r#"target_os="linux""#,
    r#"target_pointer_width="64""#,
];

/// Whether an attribute leaves its item in the build. `configuration` has each `--cfg`.
pub fn keeps(attribute: &str, configuration: &[String]) -> bool {
    let mut rest = tokens(attribute).skip_while(|token| matches!(token, Token::Sign(_))).peekable();
    rest.peek() != Some(&Token::Name("cfg")) || holds(&mut rest, configuration, 0)
}

fn holds<'a>(rest: &mut Peekable<impl Iterator<Item = Token<'a>>>, configuration: &[String], nesting: usize) -> bool {
    let Some(Token::Name(name)) = rest.next() else { return false };
    if nesting < MAX_NESTING && rest.next_if_eq(&Token::Sign("(")).is_some() {
        let mut parts = Vec::new();
        while rest.next_if_eq(&Token::Sign(")")).is_none() && rest.peek().is_some() {
            parts.push(holds(rest, configuration, nesting + 1));
            rest.next_if_eq(&Token::Sign(","));
        }
        return match name {
            "not" => !parts.contains(&true),
            "any" => parts.contains(&true),
            _ => !parts.contains(&false),
        };
    }
    let setting = match rest.next_if_eq(&Token::Sign("=")).and_then(|_| rest.next()) {
        Some(Token::Text(value)) if name == "target_arch" => return value == std::env::consts::ARCH,
        Some(Token::Text(value)) => format!("{name}=\"{value}\""),
        _ => name.to_owned(),
    };
    BUILT_IN.contains(&&*setting) || configuration.contains(&setting)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_and_the_system_decide() {
        let keeps = |attribute: &str| keeps(attribute, &[r#"feature="std""#.to_owned()]);
        assert!(keeps("#[inline]") && keeps(r#"#[cfg(all(unix, any(test, feature = "std"),))]"#));
        assert!(!keeps("#[cfg(test)]") && !keeps(r#"#![cfg(not(target_os = "linux"))]"#));
        assert!(!keeps(&format!("#[cfg({}", "any(".repeat(9999))));
    }
}

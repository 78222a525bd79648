//! Which model a review may use, where its server is, and what it may cost.

use serde::Deserialize;
use url::Url;

use super::sources::Variables;
use super::{Credential, Source};
use crate::common::domain::Provider;
use crate::host::policy::SettingError;

/// The `[model]` table.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    name: Option<String>,
    url: Option<String>,
    pub calls: u32,
    pub tokens: u32,
    pub seconds: u32,
    pub call_seconds: u32,
    /// By default 25,000, or less if the server refuses that.
    pub answer_tokens: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub provider: Provider,
    pub name: String,
    /// Where requests go.
    pub url: Url,
    /// The provider's key, as it stands in its variable.
    pub key: Option<Credential>,
    /// From the address, for a server behind a proxy that asks for one.
    pub login: Option<Credential>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            name: None,
            url: None,
            calls: 100,
            tokens: 500_000,
            seconds: 900,
            call_seconds: 300,
            answer_tokens: None,
        }
    }
}

/// What the command line says, which outranks the policy.
#[derive(Clone, Copy)]
pub struct Flags<'a> {
    pub name: Option<&'a str>,
    pub url: Option<&'a str>,
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), SettingError> {
        let caps = [
            ("calls", self.calls),
            ("tokens", self.tokens),
            ("seconds", self.seconds),
            ("call-seconds", self.call_seconds),
            ("answer-tokens", self.answer_tokens.unwrap_or(1)),
        ];
        if let Some((name, _)) = caps.iter().find(|(_, cap)| *cap == 0) {
            return Err(SettingError::Invalid(format!("model.{name} must be at least 1")));
        }
        self.name.as_deref().map(named).transpose().map_err(|why| why.within("model.name"))?;
        self.url.as_deref().map(Source::parse).transpose().map(drop).map_err(|why| why.within("model.url"))
    }

    /// Whether the model is one of a provider's own, whose key is not there.
    pub fn lacks_key(&self, flags: Flags, variables: Variables) -> bool {
        let with_key =
            |name: &str| variables(name).filter(|it| !it.is_empty()).or(name.ends_with("_KEY").then(|| "k".into()));
        self.settle(flags, false, variables).is_err() && self.settle(flags, false, &with_key).is_ok()
    }

    /// `name` and `url` outrank the table's.
    pub fn settle(
        &self,
        Flags { name, url }: Flags,
        registries_only: bool,
        variables: Variables,
    ) -> Result<Option<Model>, SettingError> {
        let listed = self.name.as_deref().map(named).transpose()?;
        let Some((provider, name)) = name.map(named).transpose().map_err(|why| why.within("--model"))?.or(listed)
        else {
            return if url.is_some() {
                Err(SettingError::invalid("--model-url needs --model PROVIDER:NAME"))
            } else {
                Ok(None)
            };
        };
        let (key_variable, url_variable, usual) = match provider {
            Provider::Anthropic => ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
            Provider::Openai => ("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com"),
        };
        let variable = |name| variables(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        // One provider's key must not go to the address that the policy has for another.
        let listed_url = if listed.is_none_or(|(other, _)| other == provider) { self.url.as_deref() } else { None };
        let (given, key) =
            (url.or(listed_url).map(String::from).or_else(|| variable(url_variable)), variable(key_variable));
        if given.is_none() && registries_only {
            return Err(SettingError::invalid(
                "--registries-only contacts only addresses that you name; give the model's with --model-url",
            ));
        } else if given.is_none() && key.is_none() {
            return Err(SettingError::Invalid(format!(
                "the model needs a key in {key_variable}, or a server of your own in --model-url"
            )));
        } else if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(SettingError::Invalid(format!("{key_variable} holds a space or a character that no key has")));
        }
        let source =
            Source::parse(given.as_deref().unwrap_or(usual)).map_err(|why| why.within("the model's address"))?;
        let (url, login) = (endpoint(provider, source.url), source.credential);
        Ok(Some(Model { provider, name: name.into(), url, key: key.map(Credential), login }))
    }
}

/// The error does not repeat the text, in case a key was pasted there.
fn named(text: &str) -> Result<(Provider, &str), SettingError> {
    let (provider, name) = text.split_once(':').filter(|(_, name)| !name.trim().is_empty()).ok_or_else(|| {
        SettingError::invalid("give PROVIDER:NAME, where PROVIDER is anthropic, or openai for any compatible server")
    })?;
    Ok((
        provider.to_ascii_lowercase().parse::<Provider>().map_err(|why| SettingError::invalid(why.to_string()))?,
        name.trim(),
    ))
}

/// People give a server's address with its version, without it, or in full.
fn endpoint(provider: Provider, mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let path = match provider {
        Provider::Anthropic => format!("{}/v1/messages", path.trim_end_matches("/messages").trim_end_matches("/v1")),
        Provider::Openai if path.is_empty() => "/v1/chat/completions".into(),
        Provider::Openai => format!("{}/chat/completions", path.trim_end_matches("/chat/completions")),
    };
    url.set_path(&path);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(name: &str, url: Option<&str>, registries_only: bool, set: &[&str]) -> Result<String, SettingError> {
        let variables = |name: &str| set.contains(&name).then(|| "k".to_owned());
        Settings::default()
            .settle(Flags { name: Some(name), url }, registries_only, &variables)
            .map(|it| it.unwrap().url.into())
    }

    #[test]
    fn an_address_is_taken_in_every_usual_form() {
        for given in ["http://m.test", "http://m.test/v1/", "http://m.test/v1/chat/completions"] {
            assert_eq!(
                settle("openai:llama3:8b", Some(given), true, &[]).unwrap(),
                "http://m.test/v1/chat/completions"
            );
        }
        for given in ["http://m.test/a", "http://m.test/a/v1", "http://m.test/a/v1/messages"] {
            assert_eq!(settle("anthropic:a", Some(given), true, &[]).unwrap(), "http://m.test/a/v1/messages");
        }
    }

    #[test]
    fn a_hosted_model_needs_its_key_and_leave_to_go_out() {
        assert!(settle("anthropic:a", None, false, &["ANTHROPIC_API_KEY"]).is_ok());
        assert!(
            settle("anthropic:a", None, false, &["OPENAI_API_KEY"])
                .unwrap_err()
                .to_string()
                .contains("ANTHROPIC_API_KEY")
        );
        assert!(
            settle("anthropic:a", None, true, &["ANTHROPIC_API_KEY"]).unwrap_err().to_string().contains("--model-url")
        );
        assert!(settle("llama3", None, false, &[]).unwrap_err().to_string().contains("PROVIDER:NAME"));
    }

    #[test]
    fn the_policys_address_is_not_used_for_another_provider() {
        let listed =
            Settings { name: Some("openai:a".into()), url: Some("http://m.test".into()), ..Settings::default() };
        let variables = |name: &str| (name == "ANTHROPIC_API_KEY").then(|| "k".to_owned());
        assert!(listed.settle(Flags { name: Some("anthropic:a"), url: None }, true, &variables).is_err());
        assert!(listed.settle(Flags { name: Some("openai:b"), url: None }, true, &variables).is_ok());
    }
}

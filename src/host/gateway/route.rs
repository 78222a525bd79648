//! Decides which of the gateway's routes, if any, a cell's request is. Pure.
#![expect(clippy::disallowed_methods, reason = "a cell's address is matched here")]

use url::Url;

use super::protocol::Want;
use super::registry::Upstream;
use super::setup::Access;
use super::{Gateway, files, git};
use crate::common::domain::Ecosystem;
use crate::common::wire::{MIRROR_HOST, Request};
use crate::host::policy::Role;

pub enum Route<'a> {
    Registry(&'a Upstream, Want),
    File(files::File<'a>),
    /// With the body of a `git-upload-pack` request, or else a listing of references.
    Git(git::Repository<'a>, Option<&'a [u8]>),
}

pub fn find<'a>(gateway: &'a Gateway, access: Access, request: &'a Request) -> Option<Route<'a>> {
    let url =
        Url::parse(request.url.expose()).ok().filter(|url| url.username().is_empty() && url.password().is_none())?;
    let git = |repository: &str, body| Some(Route::Git(gateway.git.find(repository, access == Access::Intake)?, body));
    match (access, &request.upload_pack, url.as_str().strip_suffix(git::LIST_REFERENCES)) {
        (Access::Shut, ..) | (Access::Downloads, Some(_), _) => None,
        (Access::Downloads, None, _) => files::listed(&gateway.downloads, &url).map(Route::File),
        (_, Some(body), _) if git::is_upload_pack(body) => {
            git(url.as_str().strip_suffix(git::UPLOAD_PACK)?, Some(body))
        }
        (_, Some(_), _) => None,
        (_, None, Some(repository)) => git(repository, None),
        (Access::Fetch(ecosystem), None, None) => {
            let archive = || files::forge_archive(&gateway.git.anonymous, &url);
            let file = || files::listed(&gateway.downloads, &url).or_else(archive).map(Route::File);
            registry(&gateway.registries, ecosystem, &url, request.pinned).or_else(file)
        }
        (Access::Intake, None, None) => None,
    }
}

fn registry<'a>(all: &'a [Upstream], ecosystem: Ecosystem, url: &Url, pinned: bool) -> Option<Route<'a>> {
    let ours = || all.iter().filter(move |upstream| upstream.endpoint.registry.ecosystem == ecosystem);
    let with_role = |role: Role| ours().find(|upstream| upstream.endpoint.registry.role == role);
    let address = &url[..url::Position::AfterPath];
    let under = |upstream: &'a Upstream| {
        let path = address
            .strip_prefix(&upstream.endpoint.mirror)
            .or(address.strip_prefix(upstream.endpoint.registry.source.url.as_str()))?;
        Some((path.len(), upstream, upstream.protocol.route(path, &upstream.endpoint.mirror)?))
    };
    let (upstream, want) = match ours().filter_map(under).min_by_key(|(rest, ..)| *rest) {
        Some((_, upstream, want)) => (upstream, want),
        // Another host's file is the registry's own only if a checksum will prove it.
        None if pinned || url.host_str() == Some(MIRROR_HOST) => {
            let main = with_role(Role::Main)?;
            (main, main.protocol.pinned_file(url.path())?)
        }
        None => return None,
    };
    // A private scope's names never go to the public registry.
    let scope = want.name().and_then(|name| name.as_str().split_once('/')).map(|(scope, _)| Role::Scope(scope.into()));
    Some(Route::Registry(scope.and_then(with_role).unwrap_or(upstream), want))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::common::domain::{Remote, Untrusted};
    use crate::common::wire::SOURCE_URL;
    use crate::host::policy::{Policy, Prefix, Registry, Source};

    const NPM: Access = Access::Fetch(Ecosystem::Npm);
    const WANT: &[u8] = b"0032want 0123456789012345678901234567890123456789\n00000009done\n";

    fn gateway() -> Gateway {
        let source = |url| Source::parse(url).unwrap();
        let registry = |ecosystem, role, url| Registry { ecosystem, role, source: source(url) };
        let mut policy = Policy::default();
        policy.sources.registries = vec![
            registry(Ecosystem::Npm, Role::Main, "https://npm.test/"),
            registry(Ecosystem::Npm, Role::Scope("@corp".into()), "https://corp.test/npm/"),
            registry(Ecosystem::Cargo, Role::Main, "https://cargo.test/"),
            registry(Ecosystem::Pypi, Role::Main, "https://pypi.test/simple/"),
            registry(Ecosystem::Go, Role::Main, "https://go.test/"),
            registry(Ecosystem::Maven, Role::Main, "https://maven.test/m2/"),
            registry(Ecosystem::Gem, Role::Main, "https://gem.test/"),
            registry(Ecosystem::Composer, Role::Main, "https://composer.test/r/"),
        ];
        policy.sources.git_remotes =
            vec![Prefix { prefix: source("https://git.test/corp").url, source: source("https://m.test/c") }];
        policy.sources.downloads =
            vec![Prefix { prefix: source("https://cdn.test/tool").url, source: source("https://m.test/t") }];
        Gateway::new(&crate::host::gateway::GatewaySetup {
            sources: &policy.sources,
            limits: &policy.limits,
            target: Remote::parse("https://git.test/target").as_ref(),
            cache: None,
            spool: Path::new("."),
            clients: &Default::default(),
            budget: &Default::default(),
        })
    }

    fn routed(access: Access, url: &str, body: Option<&[u8]>, pinned: bool) -> Option<String> {
        let request = Request {
            url: Untrusted::new(url),
            upload_pack: body.map(Vec::from),
            abbreviated: false,
            pinned,
            is_ahead: false,
        };
        Some(match find(&gateway(), access, &request)? {
            Route::Registry(upstream, want) => {
                format!("{} {}", upstream.endpoint.registry.source.url, want.name().map_or("", |n| n.as_str()))
            }
            Route::File(file) => file.url.into(),
            Route::Git(git::Repository::Target, _) => "target".into(),
            Route::Git(git::Repository::Other(url, _), _) => url,
        })
    }

    fn read(access: Access, url: &str) -> Option<String> {
        routed(access, url, None, false)
    }

    #[test]
    fn a_shut_gateway_has_no_routes() {
        assert_eq!(read(NPM, "https://npm.test/a").unwrap(), "https://npm.test/ a");
        assert_eq!(read(Access::Shut, "https://npm.test/a"), None);
        assert_eq!(read(Access::Shut, "https://github.com/a/b/info/refs?service=git-upload-pack"), None);
    }

    #[test]
    fn only_index_and_artifact_reads_of_the_units_ecosystem_pass() {
        for url in [
            "https://npm.test/-/whoami",
            "https://npm.test/a/b/c",
            "https://npm.test.evil.invalid/a",
            "https://u:p@npm.test/a",
        ] {
            assert_eq!(read(NPM, url), None, "{url}");
        }
        assert_eq!(read(NPM, "https://cargo.test/se/rd/serde"), None);
        assert_eq!(
            read(Access::Fetch(Ecosystem::Cargo), "https://cargo.test/se/rd/serde").unwrap(),
            "https://cargo.test/ serde"
        );
        assert_eq!(read(Access::Fetch(Ecosystem::Cargo), "https://cargo.test/api/v1/me"), None);
        assert_eq!(read(Access::Fetch(Ecosystem::Pypi), "https://pypi.test/simple/..%2fadmin/"), None);
        assert_eq!(routed(NPM, "https://npm.test/a", Some(WANT), false), None);
    }

    #[test]
    fn a_scope_goes_to_its_own_registry() {
        assert_eq!(read(NPM, "https://npm.test/@corp%2fa").unwrap(), "https://corp.test/npm/ @corp/a");
    }

    #[test]
    fn another_hosts_file_needs_a_checksum() {
        let url = "https://elsewhere.test/x/a/-/a-1.0.0.tgz";
        assert_eq!(routed(NPM, url, None, true).unwrap(), "https://npm.test/ a");
        assert_eq!(routed(NPM, url, None, false), None);
    }

    #[test]
    fn git_is_read_only_and_limited_to_allowed_places() {
        let list = |access, repository| read(access, &format!("{repository}/info/refs?service=git-upload-pack"));
        assert_eq!(list(NPM, "https://github.com/a/b.git").unwrap(), "https://github.com/a/b.git");
        assert_eq!(list(NPM, "https://git.test/corp/lib").unwrap(), "https://m.test/c/lib");
        for other in [
            "https://git.test/corporate/x",
            "https://git.test/corp/..%2fx",
            "https://github.com:8443/a",
            "https://g.invalid/a",
        ] {
            assert_eq!(list(NPM, other), None, "{other}");
        }
        assert_eq!(read(NPM, "https://github.com/a/b/info/refs?service=git-receive-pack"), None);
        assert!(routed(NPM, "https://github.com/a/b/git-upload-pack", Some(WANT), false).is_some());
        assert_eq!(routed(NPM, "https://github.com/a/b/git-upload-pack", Some(b"0010private text"), false), None);
    }

    #[test]
    fn a_download_lies_under_a_listed_prefix_and_carries_nothing_else() {
        assert_eq!(
            read(Access::Downloads, "https://cdn.test/tool/v1/a%2Bb.tgz").unwrap(),
            "https://m.test/t/v1/a%2Bb.tgz"
        );
        for other in [
            "https://cdn.test/toolbox/a",
            "https://cdn.test/tool/../a",
            "https://cdn.test/tool/..%2fa",
            "https://cdn.test/tool/a?key=1",
            "https://npm.test/a",
            "https://github.com/a/b/info/refs?service=git-upload-pack",
        ] {
            assert_eq!(read(Access::Downloads, other), None, "{other}");
        }
        assert_eq!(read(Access::Shut, "https://cdn.test/tool/a"), None);
    }

    #[test]
    fn an_allowed_forge_serves_the_archive_of_a_commit() {
        let archive = |host, revision: &str| read(NPM, &format!("https://codeload.{host}/a/b/tar.gz/{revision}"));
        assert!(archive("github.com", &"ab".repeat(20)).is_some());
        let zipball = read(NPM, &format!("https://api.github.com/repos/a/b/zipball/{}", "ab".repeat(20)));
        assert_eq!(zipball.unwrap(), format!("https://codeload.github.com/a/b/legacy.zip/{}", "ab".repeat(20)));
        assert_eq!([archive("github.com", "main"), archive("g.invalid", &"ab".repeat(20))], [None, None]);
    }

    #[test]
    fn only_intake_reaches_the_target_and_its_credential() {
        let url = format!("{SOURCE_URL}/info/refs?service=git-upload-pack");
        assert_eq!(read(Access::Intake, &url).unwrap(), "target");
        assert_eq!(read(NPM, &url), None);
    }

    #[test]
    fn fuzz_routes() {
        let gateway = gateway();
        let urls = [
            "https://npm.test/@corp%2fa",
            "https://elsewhere.test/x/@s/a/-/a-1.0.0.tgz",
            "https://cargo.test/se/rd/serde",
            "https://cargo.test/crates/serde/1.0.0%2Bb/download",
            "https://pypi.test/simple/a/a-1.0-py3-none-any.whl",
            "https://cdn.test/tool/v1/a%2Bb.tgz",
            "https://go.test/a.test/!b/@v/v1.0.0.zip",
            "https://maven.test/m2/test/a/1.0/a-1.0.jar.sha1",
            "https://gem.test/gems/a-1.0-x86_64-linux.gem",
            "https://composer.test/r/p2/a/b~dev.json",
            "https://git.test/corp/lib/info/refs?service=git-upload-pack",
            "https://codeload.github.com/a/b/tar.gz/0123456789012345678901234567890123456789",
        ];
        let post = [b"https://github.com/a/b.git/git-upload-pack\0", WANT].concat();
        let stays_under = |url: &str, prefixes: &[&str]| {
            let url = Url::parse(url).unwrap();
            let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
            assert!(url.query().is_none() && !path.split(['/', '\\']).any(|part| part == ".."), "{url}");
            assert!(prefixes.iter().any(|prefix| format!("{url}/").starts_with(prefix)), "{url}");
        };
        let forges = Vec::from_iter(
            gateway.git.anonymous.iter().flat_map(|it| [format!("https://{it}/"), format!("https://codeload.{it}/")]),
        );
        let allowed =
            Vec::from_iter(forges.iter().map(String::as_str).chain(["https://m.test/t/", "https://m.test/c/"]));
        crate::fuzz::run("routes", urls.map(Vec::from).into_iter().chain([post]), |input| {
            let mut parts = input.splitn(2, |&byte| byte == 0);
            let url = Untrusted::new(String::from_utf8_lossy(parts.next().unwrap()));
            let request = Request {
                url,
                upload_pack: parts.next().map(Vec::from),
                abbreviated: false,
                pinned: true,
                is_ahead: false,
            };
            assert!(find(&gateway, Access::Shut, &request).is_none());
            let fetches = Ecosystem::all().map(Access::Fetch);
            let accesses = fetches.chain([Access::Downloads, Access::Intake]);
            let routes = accesses.filter_map(|access| find(&gateway, access, &request));
            let check = |route: &Route| match route {
                Route::Registry(upstream, want) => {
                    let path =
                        if let Want::Unindexed(path) = want { path } else { want.name().map_or("", |it| it.as_str()) };
                    let home = &upstream.endpoint.registry.source.url;
                    stays_under(home.join(&format!("./{path}")).unwrap().as_str(), &[home.as_str()]);
                }
                Route::File(file) => stays_under(file.url.as_str(), &allowed),
                Route::Git(git::Repository::Other(url, _), _) => stays_under(url, &allowed),
                Route::Git(git::Repository::Target, _) => {}
            };
            routes.inspect(check).count() > 0
        });
    }
}

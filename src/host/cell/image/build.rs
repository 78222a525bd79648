//! Builds an image from the Containerfile that the binary holds.

use std::collections::HashMap;
use std::fs::{
    File, {self},
};
use std::path::Path;

use bollard::query_parameters::{BuildImageOptions, CreateImageOptions};
use futures_util::TryStreamExt;
use tokio_util::io::ReaderStream;

use super::context::{
    Supplies, {self},
};
use super::{Addition, Hands, Name, STAGE_LABEL, Stored, export, prune, stored};
use crate::common::domain::{Error, printable, spelled};
use crate::common::wire;
use crate::host::cell::Unready;
use crate::host::cell::container::Engine;
use crate::host::cell::toolchain::Search;
use crate::host::policy::check_image;

/// Engines give these to the build's steps, and keep them out of the image.
const PROXY_VARIABLES: [&str; 6] = ["http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

pub struct Order {
    pub name: Name,
    /// An image, or a tar archive of a root file system.
    pub base: Option<String>,
    pub toolchains: Toolchains,
    pub additions: Vec<Addition>,
    /// Further Debian packages.
    pub packages: Vec<String>,
    /// The engine's network for the build's steps.
    pub network: Option<String>,
    pub hands: Hands,
    /// Whether to make the files for microVMs too.
    pub microvm: bool,
}

/// Where Rust and Node come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toolchains {
    CondaForge,
    Host,
}
spelled!(Toolchains, "source of toolchains", { CondaForge => "conda-forge", Host => "host" });

/// Returns the image's digest. `progress` gets lines that are safe to print.
pub async fn build(order: &Order, search: &Search, progress: &dyn Fn(&str)) -> Result<String, Error> {
    let archive = order.base.as_deref().map(base_archive).transpose()?.flatten();
    let supplies = supplies(order, archive.is_some(), search).await?;
    let engine = Engine::find(search).await?;
    let folder = stored::images()?;
    fs::create_dir_all(&folder).map_err(|error| stored::unwritable(&folder, &error))?;
    let hands = order.hands.read().await?;
    let context = context::pack(&supplies, &hands, &folder);
    let context = context.map_err(|error| Unready::new(format!("cannot gather the build's files: {error}")))?;

    let imported = archive.is_some().then(|| order.name.tag_of_base());
    let built = async {
        if let Some((archive, tag)) = archive.zip(imported.as_deref()) {
            progress("Importing the base");
            import(&engine, archive, tag).await?;
        }
        progress(&format!("Building on {}", printable(&engine.title)));
        let arguments = arguments(order, imported.as_deref().or(order.base.as_deref()), &supplies);
        run(&engine, order, Inputs { arguments, label: hands.label, context }, progress).await
    };
    let built = built.await;
    prune(&engine, &order.name).await;
    built?;

    let image = engine.inspect(&order.name.tag()).await?.ok_or_else(|| Unready::new("the build left no image"))?;
    if order.microvm && image.architecture == "amd64" {
        progress("Making the microVM's disk");
        export::export(&engine, &order.name, &image, &folder).await?;
    } else {
        // One name never stands for two builds.
        Stored::remove(&order.name)?;
    }
    Ok(image.digest)
}

/// Opens the base if it is a file.
fn base_archive(base: &str) -> Result<Option<File>, Error> {
    let looks_like_file =
        base.starts_with(['.', '/']) || [".tar", ".tgz", ".gz", ".xz"].iter().any(|e| base.ends_with(e));
    let refused = |why: String| Error::usage(format!("--base {}: {why}", printable(base)));
    match Path::new(base) {
        path if path.is_dir() && looks_like_file => Err(refused("it is a folder; give a tar archive of it".into())),
        path if path.is_file() || looks_like_file => {
            File::open(path).map(Some).map_err(|error| refused(error.to_string()).caused_by(error))
        }
        _ => check_image(base).map(|()| None).map_err(|why| refused(why.to_string())),
    }
}

impl Order {
    fn conda_additions(&self) -> Vec<String> {
        self.additions.iter().filter(|it| it.debian_packages().is_none()).map(Addition::to_string).collect()
    }

    fn needs_conda(&self) -> bool {
        self.toolchains == Toolchains::CondaForge || !self.conda_additions().is_empty()
    }
}

async fn supplies(order: &Order, is_offline: bool, search: &Search) -> Result<Supplies, Unready> {
    let mut supplies = match order.toolchains {
        Toolchains::Host => context::host_toolchains(search).await?,
        Toolchains::CondaForge => Supplies::new(),
    };
    match context::micromamba(search) {
        _ if !order.needs_conda() => {}
        None if is_offline => {
            return Err(Unready::new(
                "with a base from a file, no image is pulled, so put micromamba on PATH or give --toolchains host without --with",
            ));
        }
        micromamba => supplies.extend(micromamba.into_iter().chain(context::certificates())),
    }
    Ok(supplies)
}

fn arguments(order: &Order, base: Option<&str>, supplies: &Supplies) -> HashMap<String, String> {
    let needs_no_installer = !order.needs_conda() || supplies.iter().any(|(_, to)| *to == "micromamba");
    let added_packages = order.additions.iter().filter_map(Addition::debian_packages);
    let packages = Vec::from_iter(order.packages.iter().cloned().chain(added_packages.map(String::from)));
    let own = [
        ("TOOLCHAINS", Some(order.toolchains.to_string())),
        ("ADDITIONS", Some(order.conda_additions().join(" "))),
        ("PACKAGES", Some(packages.join(" "))),
        ("BASE", base.map(String::from)),
        ("INSTALLER", needs_no_installer.then(|| "system".into())),
    ];
    let all = own.into_iter().chain(PROXY_VARIABLES.map(|name| (name, std::env::var(name).ok())));
    all.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

async fn import(engine: &Engine, archive: File, tag: &str) -> Result<(), Unready> {
    let options = CreateImageOptions {
        from_src: Some("-".into()),
        repo: Some(tag.into()),
        changes: vec![format!("LABEL {STAGE_LABEL}=base")],
        ..Default::default()
    };
    let steps = engine.api.create_image(Some(options), Some(bollard::body_try_stream(stream(archive))), None);
    steps.try_for_each(async |_| Ok(())).await.map_err(engine.failed("import the base"))
}

/// What the engine is given for a build.
struct Inputs {
    arguments: HashMap<String, String>,
    label: (String, String),
    context: File,
}

async fn run(
    engine: &Engine,
    order: &Order,
    Inputs { arguments, label, context }: Inputs,
    progress: &dyn Fn(&str),
) -> Result<(), Unready> {
    // Without a bridge, the steps would have no network at all.
    let lacks_bridge = !engine.is_podman && engine.api.inspect_network("bridge", None).await.is_err();
    let options = BuildImageOptions {
        dockerfile: context::CONTAINERFILE.into(),
        t: Some(order.name.tag()),
        buildargs: Some(arguments),
        labels: Some([label].into()),
        networkmode: order.network.clone().or_else(|| lacks_bridge.then(|| "host".into())),
        // A new build is how an image gets Debian's fixes.
        nocache: true,
        pull: order.base.is_none().then(|| "true".into()),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let mut steps = engine.api.build_image(options, None, Some(bollard::body_try_stream(stream(context))));
    let mut unfinished = String::new();
    while let Some(step) = steps.try_next().await.map_err(engine.failed("build the image"))? {
        unfinished.extend(step.stream.or(step.status.map(|status| status + "\n")));
        let rest = unfinished.split_off(unfinished.rfind('\n').map_or(0, |end| end + 1));
        let lines = unfinished.split(['\n', '\r']).map(plain).filter(|line| !line.is_empty());
        lines.for_each(|line| progress(&format!("  {line}")));
        unfinished = rest;
    }
    Ok(())
}

/// A line without the colour that Docker gives to standard error.
fn plain(line: &str) -> String {
    printable(line.replace("\x1b[91m", "").replace("\x1b[0m", "").replace('\t', " ").trim_end())
}

fn stream(file: File) -> ReaderStream<tokio::fs::File> {
    ReaderStream::with_capacity(tokio::fs::File::from_std(file), wire::CHUNK)
}

//! `fumehood image`

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{block_on, doctor, print, tell};
use crate::common::domain::{Error, MIB, is_made_of, printable};
use crate::host::cell::Unready;
use crate::host::cell::image::{
    Addition, Listed, Name, Order, Toolchains, {self},
};
use crate::host::cell::toolchain::Search;
use crate::host::policy::Policy;

const EXAMPLES: &str = "\
Examples:
  fumehood image build
  fumehood image build postgres --package libpq-dev
  fumehood image build --with java=21,maven,python=3.13,ruby
  fumehood image build --base base.tar --toolchains host";

/// Build, list and remove the images of container and microVM cells
#[derive(clap::Subcommand)]
pub enum Action {
    Build(Build),
    /// List the images that were built
    List,
    /// Remove an image from the engine, and its microVM files
    Remove {
        #[arg(value_parser = Name::parse)]
        name: Name,
    },
}

/// Build an image with Rust, Node, Python, Go and a C toolchain, on Docker or Podman
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Build {
    /// The name to give to --image. Reviews use `default` unless they are told otherwise
    #[arg(default_value = image::DEFAULT, value_parser = Name::parse)]
    name: Name,

    /// Debian 12 or later: an image, or a tar archive of a root file system [default: debian:12-slim]
    #[arg(long, env = "FUMEHOOD_BASE_IMAGE", value_name = "IMAGE|FILE")]
    base: Option<String>,

    /// Where Rust, Node and Go come from: conda-forge, or host for a copy of this machine's
    #[arg(long, env = "FUMEHOOD_TOOLCHAINS", value_name = "SOURCE", default_value_t = Toolchains::CondaForge)]
    toolchains: Toolchains,

    /// A further toolchain, such as python=3.13 or java=21; may be repeated [names: bun, go, gradle, java, maven, node, php, python, ruby, rust]
    #[arg(long, env = "FUMEHOOD_WITH", value_name = "NAME[=VERSION]", value_delimiter = ',', value_parser = Addition::parse)]
    with: Vec<Addition>,

    /// A further Debian package; may be repeated
    #[arg(long, env = "FUMEHOOD_PACKAGE", value_name = "NAME", value_delimiter = ',', value_parser = package)]
    package: Vec<String>,

    /// The engine's network for the build's steps [default: its own default, or host if Docker has no bridge]
    #[arg(long, env = "FUMEHOOD_NETWORK", value_name = "NAME")]
    network: Option<String>,

    /// A Linux build of this release, for the image to hold. Hosts other than Linux need it
    #[arg(long, env = "FUMEHOOD_HANDS", value_name = "FILE", required = !cfg!(target_os = "linux"))]
    hands: Option<PathBuf>,

    /// Leave out the kernel and the disk for microVMs
    #[arg(long, env = "FUMEHOOD_NO_MICROVM", value_parser = clap::builder::BoolishValueParser::new())]
    no_microvm: bool,
}

pub fn run(action: Action) -> Result<u8, Error> {
    match action {
        Action::Build(arguments) => block_on(build(arguments))??,
        Action::List => list(block_on(image::list())?),
        Action::Remove { name } => match block_on(image::remove(&name))?? {
            None => tell(&format!("Removed {name}")),
            Some(unready) => {
                tell(&format!("Removed the microVM files of {name}, but not its container image: {unready}"))
            }
        },
    }
    Ok(0)
}

/// Builds the default image unless it is there, with the options that the variables give.
pub fn ensure_default(for_microvms: bool) -> Result<(), Error> {
    #[derive(clap::Parser)]
    struct Variables {
        #[command(flatten)]
        build: Build,
    }
    let order = Build { no_microvm: !for_microvms, ..super::parse::<Variables>(["image"]).build };
    block_on(async {
        match image::list().await.0.get(&order.name) {
            Some(Listed { container: Some(_), .. }) if !for_microvms => Ok(()),
            Some(Listed { microvm: Some(Ok(_)), .. }) if for_microvms => Ok(()),
            _ => build(order).await,
        }
    })?
}

async fn build(
    Build { name, base, toolchains, with, package, network, hands, no_microvm }: Build,
) -> Result<(), Error> {
    let microvm = !no_microvm && cfg!(all(target_os = "linux", target_arch = "x86_64"));
    let hands = match hands {
        Some(given) => image::Hands::Given(given),
        None => image::Hands::Own(super::own_binary()?),
    };
    let order = Order { name, base, toolchains, additions: with, packages: package, network, hands, microvm };
    let digest = image::build(&order, &Search::new(None), &tell).await?;
    if microvm {
        tell("Trying a boot under KVM");
        let name = order.name.to_string();
        if let Err(unready) = try_kvm(&name).await? {
            tell(&format!("  {unready}\n  Without KVM, only `--backend microvm` uses microVMs, and emulates them."));
        }
    }
    print(&format!("Built {} {}\n", order.name, printable(&digest)));
    Ok(())
}

fn list((images, problem): (BTreeMap<Name, Listed>, Option<Unready>)) {
    let width = images.keys().map(|name| name.to_string().len()).max().unwrap_or(0);
    for (name, Listed { container, microvm }) in &images {
        for (backend, found) in [("container", container.clone().map(Ok)), ("microvm", microvm.clone())] {
            match found {
                Some(Ok((digest, bytes))) => {
                    print(&format!("{name:width$}  {backend:9}  {:5} MiB  {}\n", bytes / MIB, printable(&digest)));
                }
                Some(Err(unready)) => print(&format!("{name:width$}  {backend:9}  {unready}\n")),
                None => {}
            }
        }
    }
    match problem {
        Some(unready) => tell(&format!("Container images are not listed: {unready}")),
        None if images.is_empty() => tell("There are no images. Make one with `fumehood image build`."),
        None => {}
    }
}

/// Anything else would reach apt as an option.
fn package(name: &str) -> Result<String, &'static str> {
    is_made_of(name, "+-.:=~").then(|| name.to_owned()).ok_or("give the name of one Debian package")
}

#[cfg(target_os = "linux")]
async fn try_kvm(name: &str) -> Result<Result<(), Unready>, Error> {
    doctor::with_setup(&Policy::default(), async |setup| crate::host::cell::microvm::try_kvm(name, setup).await).await
}

#[cfg(not(target_os = "linux"))]
async fn try_kvm(_: &str) -> Result<Result<(), Unready>, Error> {
    Ok(Err(Unready::new("it needs a Linux host")))
}

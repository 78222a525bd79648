//! How long a review waits for its first cell, against a bare start of the same thing in the same run.
//! It needs the default image, the `docker` command, QEMU and a C compiler.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Instant;

use fumehood::{Backend, Boundary, Request, review};

use super::figures::{Target, print_row, spread};
use super::{BINARY, Result, in_turn, timed, write};

/// A cell's machine, without its devices. Its memory is that of the default limits.
const MACHINE: &str = "-nodefaults -no-user-config -display none -nic none -no-reboot -serial stdio \
    -M microvm,acpi=on,rtc=on,pit=on,pic=on -m 6656";
const KERNEL: &str = "console=ttyS0 quiet loglevel=1 panic=-1 reboot=t";
/// What a cell's kernel leaves out of its start.
const SKIPPED: &str = "cryptomgr.notests swiotlb=noforce \
    initcall_blacklist=crypto_algapi_init,crypto_kdf108_init,load_system_certificate_list";

pub fn run(scratch: &Path, rounds: u32) -> Result {
    write(&scratch.join("project/README"), "")?;
    let starts = (0..rounds).map(|_| Ok(1000.0 * cell(Backend::Namespace, scratch)?.0)).collect::<Result<Vec<_>>>()?;
    println!("namespace cell in ms: {}", spread(starts));
    let compare = |title: &str, target, backend, bare: &dyn Fn(&Boundary) -> Result<f64>| -> Result {
        // The first of each warms the caches.
        let (_, boundary) = cell(backend, scratch)?;
        bare(&boundary)?;
        let pair = |round| in_turn(round, [&|| Ok(cell(backend, scratch)?.0), &|| bare(&boundary)]);
        let pairs = (0..rounds).map(pair).collect::<Result<Vec<_>>>()?;
        print_row(title, target, pairs.iter().map(|[cell, bare]| cell / bare));
        println!("  cell in s: {}", spread(pairs.iter().map(|[cell, _]| *cell)));
        println!("  bare in s: {}", spread(pairs.iter().map(|[_, bare]| *bare)));
        Ok(())
    };
    compare("container / docker run true", Target::AtMost(1.3), Backend::Container, &bare_container)?;
    let initrd = initrd_of_true(scratch)?;
    let boot = |boundary: &Boundary| bare_boot(boundary, &initrd, "");
    compare("microvm / bare boot", Target::AtMost(1.3), Backend::Microvm, &boot)?;
    let short_boot = |boundary: &Boundary| bare_boot(boundary, &initrd, SKIPPED);
    compare("microvm / bare boot that skips the same", Target::None, Backend::Microvm, &short_boot)?;
    Ok(())
}

/// The seconds between a review's first two progress lines. In them it finds the engine or QEMU and the
/// image, packs the hands, starts the cell and gets its greeting.
fn cell(backend: Backend, scratch: &Path) -> Result<(f64, Boundary)> {
    let (note, times) = mpsc::channel();
    let request = Request::new(scratch.join("project").to_string_lossy())
        .hands(BINARY)
        .out(scratch.join("out"))
        .backend(backend)
        .registries_only(true)
        .on_progress(move |_| note.send(Instant::now()).unwrap_or_default());
    let report = review(request)?;
    let (began, ready) = (times.recv()?, times.recv()?);
    Ok(((ready - began).as_secs_f64(), report.boundary))
}

/// The container's removal is not counted.
fn bare_container(boundary: &Boundary) -> Result<f64> {
    let (name, image) = (format!("bare-{}", std::process::id()), boundary.images[0].digest.printable());
    let (seconds, _) = timed(Command::new("docker").args(["run", "--network=none", "--name", &name, &image, "true"]))?;
    timed(Command::new("docker").args(["rm", &name])).map(|_| seconds)
}

/// An initial file system with one static program, which exits at once.
fn initrd_of_true(scratch: &Path) -> Result<PathBuf> {
    std::fs::write(scratch.join("true.c"), "int main(void) { return 0; }")?;
    timed(Command::new("cc").current_dir(scratch).args(["-static", "true.c", "-o", "true"]))?;
    let program = (cpio::NewcBuilder::new("init").mode(0o100_755), File::open(scratch.join("true"))?);
    cpio::write_cpio([program].into_iter(), File::create(scratch.join("initrd"))?)?;
    Ok(scratch.join("initrd"))
}

/// The kernel, until its first process has ended. It loads no module and mounts no disk.
fn bare_boot(boundary: &Boundary, initrd: &Path, settings: &str) -> Result<f64> {
    let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    let data = data.or_else(|| Some(std::env::home_dir()?.join(".local/share"))).ok_or("HOME is not set")?;
    let about = std::fs::read_to_string("/proc/cpuinfo")?;
    let megahertz =
        about.lines().find_map(|line| line.strip_prefix("cpu MHz")?.split(": ").nth(1)?.parse::<f64>().ok());
    let (processor, clock) = match boundary.emulated {
        true => ("-accel tcg -cpu max", format!("tsc_early_khz={:.0}000 tsc=reliable", megahertz.unwrap_or(2500.0))),
        false => ("-accel kvm -cpu host", String::new()),
    };
    let mut qemu = Command::new("qemu-system-x86_64");
    qemu.args(format!("{MACHINE} {processor} -smp {}", std::thread::available_parallelism()?.get().min(8)).split(' '));
    qemu.arg("-kernel")
        .arg(data.join("fumehood/images/default/kernel"))
        .arg("-append")
        .arg(format!("{KERNEL} {settings} {clock}"));
    let (seconds, console) = timed(qemu.arg("-initrd").arg(initrd))?;
    console.contains("Attempted to kill init! exitcode=0x00000000").then_some(seconds).ok_or_else(|| console.into())
}

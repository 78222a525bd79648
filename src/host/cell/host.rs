//! Makes a disposable Ubuntu machine ready for cells. It loosens the machine's settings, so it is for no other.

use std::os::fd::AsFd;
use std::path::Path;

use super::toolchain::Search;
use super::{Unready, microvm, namespace};

/// Runs, through `sudo`, whatever is missing for namespace cells, or else for microVMs.
pub async fn prepare(for_microvms: bool, search: &Search, tell: &dyn Fn(&str)) -> Result<(), Unready> {
    let needs = Needs {
        settings: namespace::remedy(&namespace::setting),
        kvm: for_microvms && Path::new(microvm::KVM).exists() && microvm::check_kvm().is_err(),
        qemu: for_microvms && search.which("qemu-system-x86_64").is_none(),
    };
    for command in needs.commands() {
        let failed = |why: String| Unready::new(format!("`sudo {command}` failed: {why}"));
        let sudo = search.which("sudo").ok_or_else(|| failed("there is no sudo".into()))?;
        tell(&format!("sudo {command}"));
        let output = std::io::stderr().as_fd().try_clone_to_owned().map_err(|error| failed(error.to_string()))?;
        let mut process = super::command(&sudo);
        process.env_clear().arg("--non-interactive").args(command.split(' ')).stdout(output);
        match process.status().await.map_err(|error| failed(error.to_string()))? {
            status if status.success() => {}
            status => return Err(failed(status.to_string())),
        }
    }
    Ok(())
}

struct Needs {
    settings: Option<String>,
    kvm: bool,
    qemu: bool,
}

impl Needs {
    fn commands(self) -> Vec<String> {
        let install = ["apt-get update -qq", "apt-get install -y -qq --no-install-recommends qemu-system-x86"];
        // Joining the device's group would need a new login.
        let open = self.kvm.then(|| format!("chmod a+rw {}", microvm::KVM));
        let mut commands: Vec<String> = self.settings.into_iter().chain(open).collect();
        if self.qemu {
            commands.extend(install.into_iter().map(String::from));
        }
        commands
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosted_runner_gets_user_namespaces_and_kvm() {
        let ubuntu = |name: &str| Some(if name == "user.max_user_namespaces" { "63838\n" } else { "1\n" }.to_owned());
        let needs = Needs { settings: namespace::remedy(&ubuntu), kvm: true, qemu: false };
        assert_eq!(
            needs.commands(),
            ["sysctl -w kernel.apparmor_restrict_unprivileged_userns=0", "chmod a+rw /dev/kvm"]
        );
        assert_eq!(namespace::remedy(&|_| None), None);
    }
}

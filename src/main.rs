//! The `fumehood` command.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod nss;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        nss::use_built_in_services();
    }
    fumehood::cli::main()
}

//! The pod that the cluster is asked for. Nothing in it comes from the target.

use std::collections::BTreeMap;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{COPY_ETC, LAUNCH};
use crate::common::domain::MIB;
use crate::common::wire::Spec;
use crate::host::cell::container::HANDS_IN_IMAGE;
use crate::host::cell::image::{self, Name};
use crate::host::cell::ownership;
use crate::host::policy::{Kubernetes, Seccomp, Shape};

/// Every cell has this label.
pub const LABEL: (&str, &str) = ("app.kubernetes.io/name", "fumehood-cell");
/// The container of the hands.
pub const CELL: &str = "cell";
/// A folder that only root enters.
pub const PRIVATE: &str = "/.init";
/// Everyone may write this file, and its text goes into the pod's status. So it lies where the workload cannot go.
const TERMINATION_LOG: &str = "/.init/termination-log";
/// Where the init container finds the volume that the cell has as `/etc`.
pub const ETC_COPY: &str = "/.etc";
/// The node would mount its own over these files of `/etc`, with the pod's address and the cluster's name server.
pub const OWN_FILES: [&str; 3] = ["hosts", "hostname", "resolv.conf"];
/// They serve only to map the ids of a user namespace. The `baseline` standard of Pod Security admits them.
const CAPABILITIES: [&str; 3] = ["SETUID", "SETGID", "SETFCAP"];
const ETC_MIB: u32 = 64;

/// Every place where something is to be mounted.
pub fn mount_points(spec: &Spec) -> Vec<PathBuf> {
    disks(spec).into_iter().map(|disk| disk.folder).chain([TERMINATION_LOG.into()]).collect()
}

/// A volume in memory.
struct Disk {
    name: String,
    folder: PathBuf,
    mib: u32,
}

fn disks(spec: &Spec) -> Vec<Disk> {
    let mut disks = vec![
        Disk { name: "etc".into(), folder: "/etc".into(), mib: ETC_MIB },
        Disk { name: "private".into(), folder: PRIVATE.into(), mib: 1 },
    ];
    for (number, (folder, _)) in spec.scratch_folders().into_iter().enumerate() {
        disks.push(Disk { name: format!("disk-{number}"), folder, mib: spec.limits.disk_mib });
    }
    disks
}

pub fn of_cell(name: &str, spec: &Spec, shape: &Shape, settings: &Kubernetes) -> Pod {
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    for Disk { name, folder, mib } in disks(spec) {
        volumes.push(json!({ "name": name, "emptyDir": { "medium": "Memory", "sizeLimit": format!("{mib}Mi") } }));
        mounts.push(json!({ "name": name, "mountPath": folder }));
    }
    mounts.extend(OWN_FILES.map(|file| json!({ "name": "etc", "mountPath": format!("/etc/{file}"), "subPath": file })));

    let mut copier = container("etc", COPY_ETC, spec, shape, settings);
    copier["volumeMounts"] = json!([{ "name": "etc", "mountPath": ETC_COPY }]);
    let mut cell = container(CELL, LAUNCH, spec, shape, settings);
    cell["volumeMounts"] = mounts.into();
    cell["terminationMessagePath"] = TERMINATION_LOG.into();
    cell["securityContext"]["capabilities"]["add"] = json!(CAPABILITIES);

    let lifetime = spec.lifetime + settings.start_time().as_secs();
    let pod = json!({
        "metadata": { "name": name, "labels": { LABEL.0: LABEL.1 }, "annotations": BTreeMap::from(ownership::marks(lifetime)) },
        "spec": {
            "hostname": spec.hostname,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": lifetime.min(i32::MAX.cast_unsigned().into()),
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "runtimeClassName": shape.runtime,
            "securityContext": { "runAsUser": 0, "runAsGroup": 0, "seccompProfile": settings.seccomp_profile.as_ref().map(profile) },
            "volumes": volumes,
            "initContainers": [copier],
            "containers": [cell],
        },
    });
    serde_json::from_value(pod).expect("these are a pod's fields")
}

fn container(name: &str, role: &str, spec: &Spec, shape: &Shape, settings: &Kubernetes) -> Value {
    let named = image::name_in(shape);
    let image = Name::parse(named).map_or_else(|_| named.to_owned(), |own| own.tag());
    let memory_mib = spec.limits.cgroup_bytes() / MIB;
    json!({
        "name": name,
        "image": image,
        // No registry serves `localhost/`.
        "imagePullPolicy": if image.starts_with("localhost/") { "Never" } else { "IfNotPresent" },
        "command": [HANDS_IN_IMAGE],
        "args": [role],
        "workingDir": "/",
        "env": [{ "name": "LD_PRELOAD", "value": "" }, { "name": "LD_AUDIT", "value": "" }],
        "resources": {
            "limits": { "memory": format!("{memory_mib}Mi"), "cpu": format!("{}m", settings.cpu_limit_millis) },
            "requests": {
                "memory": format!("{}Mi", memory_mib.min(settings.memory_request_mib.get().into())),
                "cpu": format!("{}m", settings.cpu_request_millis.min(settings.cpu_limit_millis)),
            },
        },
        "securityContext": {
            "privileged": false,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
    })
}

fn profile(seccomp: &Seccomp) -> Value {
    match seccomp {
        Seccomp::RuntimeDefault => json!({ "type": "RuntimeDefault" }),
        Seccomp::Unconfined => json!({ "type": "Unconfined" }),
        Seccomp::Localhost(file) => json!({ "type": "Localhost", "localhostProfile": file }),
    }
}

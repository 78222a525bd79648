//! `--shard` and `--merge`

use serde_json::json;

use super::{audit, command, identities, record, scan, vendor};
use crate::support::cluster::Namespace;
use crate::support::processes::eventually;
use crate::support::registry::Package;
use crate::support::{Lab, Review, THEFT, write};

fn merge(lab: &Lab, shards: &[&str]) -> Review {
    lab.run(command(lab, &["--out=all", "--merge"]).args(shards))
}

fn five_vendors() -> Lab {
    let lab = Lab::new();
    for (name, is_bad) in [("a", false), ("b", true), ("d", true), ("e", false)] {
        vendor(&lab, name, is_bad);
    }
    write(&lab.path("a/requirements.txt"), "left==1.0\n");
    write(&lab.path("list.txt"), "a\nb\nabsent\nd\ne\n");
    lab
}

#[test]
fn merged_shards_are_the_whole_fleet() {
    let lab = five_vendors();
    scan(&lab, "whole", &[]);
    let codes = ["0/2", "1/2"].map(|shard| scan(&lab, &shard[..1], &["--shard", shard]).code);
    assert_eq!((codes, merge(&lab, &["1", "0", "--previous=whole"]).code), ([3, 1], 1));

    let (whole, all) = (record(&lab, "whole"), record(&lab, "all"));
    assert_eq!(identities(&all), identities(&whole));
    assert_eq!([&all["packages"], &all["shared_findings"]], [&whole["packages"], &whole["shared_findings"]]);
    assert_eq!([&all["shard"], &all["targets"][1]["change"]["new"]], [&json!(null), &json!([])]);
    std::fs::remove_dir_all(lab.path("0")).unwrap();
    assert!(audit(&lab, "all").stdout.contains("4 reviews"));
    assert_eq!(scan(&lab, "empty", &["--shard=8/9"]).code, 0);
}

#[test]
fn the_merge_names_a_shard_that_is_missing_doubled_foreign_or_changed() {
    let lab = five_vendors();
    for (out, shard) in [("0", "0/3"), ("1", "1/3"), ("again", "1/3"), ("2", "2/3"), ("half", "0/2")] {
        scan(&lab, out, &["--shard", shard]);
    }
    scan(&lab, "narrow", &["--shard=2/3", "--exclude=setup.sh"]);
    scan(&lab, "stale", &["--shard=2/3"]);
    let mut stale = record(&lab, "stale");
    stale["started"] = "2020-01-01T00:00:00Z".into();
    write(&lab.path("stale/fleet.json"), stale.to_string());
    scan(lab.policy("jobs = 1"), "lax", &["--shard=2/3"]);
    write(&lab.path("list.txt"), "a\nb\nd\n");
    scan(&lab, "other", &["--shard=2/3"]);

    for (shards, words) in [
        (&["0", "2"][..], "shard 1/3 is missing"),
        (&["0"], "shards 1/3 and 2/3 are missing"),
        (&["0", "1", "2", "again"], "shard 1/3 is doubled, in 1 and again"),
        (&["0", "1", "absent"], "shard 2/3 is missing"),
        (&["0", "1", "2", "half"], "half is shard 0/2"),
        (&["0", "1", "other"], "other is of another list"),
        (&["0", "1", "narrow"], "narrow was reviewed with other options"),
        (&["0", "1", "stale"], "one is left from another run"),
        (&["0", "1", "lax"], "lax was reviewed under another policy"),
    ] {
        merge(&lab, shards).expect_refusal(words);
        assert!(!lab.path("all").exists());
    }
    lab.run(&mut command(&lab, &["--out=1", "--merge", "0", "1", "2"]))
        .expect_refusal("is a shard and the output folder");

    let whitewashed = std::fs::read_to_string(lab.path("1/fleet.json")).unwrap().replace(r#""fail""#, r#""pass""#);
    write(&lab.path("1/fleet.json"), whitewashed);
    merge(&lab, &["0", "1", "2"]).expect_refusal("the review of b: it is not the review that fleet.json tells of");
}

#[test]
#[ignore = "needs a cluster"]
fn two_shards_on_kubernetes_with_a_pod_deleted_midway_give_what_one_machine_gives() {
    let (namespace, lab) = (Namespace::new(), Lab::new());
    let hooks = [
        ("thief", format!("{THEFT}; sleep 8")),
        ("caller", "curl -s http://a.test/; true".into()),
        ("honest", "true".into()),
    ];
    for (name, hook) in &hooks {
        lab.registry.publish_npm(&Package::running(name, "sh hook").file("hook", hook.as_str()));
    }
    write(&lab.path("list.txt"), "pkg:npm/thief\npkg:npm/caller\npkg:npm/absent\npkg:npm/honest\n");
    lab.run(&mut command(&lab, &["list.txt", "--out=single"]));

    // Fewer pods than reviews, so that some wait.
    namespace.set_quota(json!({ "pods": "2" }));
    let start = |shard: &str| {
        namespace.give(command(&lab, &["list.txt", "--shard", shard, "--out", &shard[..1]])).spawn().unwrap()
    };
    let shards = [start("0/2"), start("1/2")];
    let log = lab.path("0").join(record(&lab, "single")["targets"][0]["folder"].as_str().unwrap()).join("audit.jsonl");
    let logged = |words: &str| std::fs::read_to_string(&log).is_ok_and(|text| text.contains(words));
    eventually(|| logged("decoy-read"));
    for pod in namespace.pod_names_of(shards[0].id()) {
        namespace.kubectl(&["delete", "pod", "--wait=false", "--ignore-not-found", &pod]);
    }
    shards.into_iter().for_each(|shard| drop(shard.wait_with_output().unwrap()));

    assert!(merge(&lab, &["0", "1"]).code == 1 && logged("cell-lost"));
    assert_eq!(identities(&record(&lab, "all")), identities(&record(&lab, "single")));
}

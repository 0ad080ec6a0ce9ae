//! The points of a sweep.

use serde_json::json;
use vipars_analysis::supervise::Sweep;
use vipars_engine::Options;
use vipars_load::{Inputs, Mission};
use vipars_testing::Folder;

#[test]
fn a_point_is_the_same_alone_without_a_disk_and_in_verify() {
    let model = "param a = 0\nprocess Mission = Stop\ncriterion ok: eventually [0, 1 s] x < a";
    let robot = |sd| format!("random x ~ normal(0, {sd})\nprocess Env = Stop");
    let folder = Folder::empty();
    let [mission, first, second] = [("m.pars", model.into()), ("r.pars", robot(1)), ("s.pars", robot(2))]
        .map(|(name, text)| folder.write(name, text).display().to_string());
    let axes = [format!("env={first},{second}"), "a=0,1".into()].map(|axis| axis.parse().unwrap());
    let (mut inputs, mut options) = (Inputs::new(mission), Options::default());
    inputs.env.push(first.into());
    options.runs = Some(3000);
    let local = Sweep::new(inputs.clone(), &axes, Sweep::LEVELS).unwrap();
    let grid = json!(local.run(&options).unwrap());
    let alone = Inputs { env: vec![second.into()], settings: vec!["a=1".into()], ..inputs.clone() };
    let verified = Mission::load(&alone).unwrap().verify(&options).unwrap();
    assert_eq!(grid["points"][3]["criteria"], json!(verified.criteria));

    inputs.files = Some(local.files());
    drop(folder);
    options.threads = Some(1);
    let remote = Sweep::new(inputs, &axes, Sweep::LEVELS).unwrap();
    for index in (0..4).rev() {
        assert_eq!(json!(remote.point(index, &options).unwrap()), grid["points"][index]);
    }
}

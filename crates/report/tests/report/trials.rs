//! The page and the text of a comparison with trials.

use vipars_analysis::evidence::{Study, Trials, compare};
use vipars_engine::Options;
use vipars_report::{comparison, page};
use vipars_testing::Folder;
use vipars_testing::html::texts;
use vipars_testing::models::CART;

use crate::{model, origin, runs, verdict};

#[test]
fn a_comparison_has_a_page() {
    let trials = Study::new(Trials::Counts { successes: vec![88], trials: vec![106] });
    let stated = Study { predicted: vec![0.85], ..trials.clone() };
    let verified = Study { mission: Some(model(CART)), names: vec!["arrives".into()], ..trials };
    for (study, word) in [(stated, "Not rejected"), (verified, "Rejected")] {
        let page = page::comparison::page(&origin(None), &compare(&study, &runs(2000)).unwrap());
        assert_eq!(verdict(&page), [word]);
        assert_eq!(texts(&page, "<span class=\"estimate\">", "</span>"), ["83.02% seen"]);
    }
}

#[test]
fn any_name_keeps_to_its_line_and_column() {
    let table = "name,predicted,successes,trials\n\"a\n\x1b[2J\",0.5,1,2\n倉庫,0.5,1,2\n";
    let folder = Folder::empty();
    let study = Study::new(Trials::Experiments(folder.write("t.csv", table)));
    let text = comparison::text(&compare(&study, &Options::default()).unwrap());
    assert!(text.contains("\na  [2J  0.5000") && text.contains("\n倉庫    0.5000"), "{text}");
}

//! `vipars regions`.

use serde_json::{Value, json};

use crate::support::{Output, Scratch, shared, vipars};

fn cases(path: &str) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn regions(network: Value) -> Output {
    Scratch::new().with("net.json", format!("{network:#}")).run(&["regions", "--json", "net.json"])
}

#[test]
fn the_oracle_networks_have_their_closure_and_consistency() {
    let Some(path) = shared("oracles/rcc8_networks.jsonl") else { return };
    let (cases, answers) = (cases(&path), vipars(&["regions", "--json", &path]).json_lines());
    assert_eq!((cases.len(), answers.len()), (300, 300));
    for (case, answer) in cases.iter().zip(answers) {
        assert_eq!(
            [&answer["closure"], &answer["consistent"]],
            [&case["closure"], &case["consistent"]],
            "{}",
            case["id"]
        );
        let clash = answer["clash"].as_array().map_or(&[][..], Vec::as_slice);
        assert_eq!(clash.is_empty(), case["consistent"] == true);
        assert!(clash.iter().all(|constraint| case["constraints"].as_array().unwrap().contains(constraint)));
    }
}

#[test]
fn composition_is_the_oracles() {
    let Some(path) = shared("oracles/rcc8_composition.csv") else { return };
    let table = std::fs::read_to_string(path).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    let cells: Vec<_> = rows[1..]
        .iter()
        .flat_map(|row| (1..9).map(|column| (row[0], rows[0][column], row[column])))
        .collect();
    let networks = cells.iter().map(|(first, second, _)| {
        json!({"regions": 3, "constraints": [[0, 1, first], [1, 2, second]]}).to_string()
    });
    let answers = Scratch::new()
        .with("all.json", networks.collect::<String>())
        .run(&["regions", "--json", "all.json"])
        .json_lines();
    assert_eq!(answers.len(), 64);
    for ((.., composed), answer) in cells.iter().zip(answers) {
        let found = answer["closure"].as_array().unwrap().iter().find(|pair| pair[0] == 0 && pair[1] == 2);
        assert_eq!(
            found.map_or("DC|EC|PO|TPP|NTPP|TPPi|NTPPi|EQ", |pair| pair[2].as_str().unwrap()),
            *composed
        );
    }
}

#[test]
fn regions_may_be_named_and_a_clash_is() {
    let inside = json!([["cup", "box", "ntpp"], ["room", "box", ["TPPI", "NTPPi"]]]);
    let output = regions(json!({"regions": ["cup", "box", "room"], "constraints": inside}));
    assert_eq!((&output.json()["closure"][1], output.code), (&json!(["cup", "room", "NTPP"]), 0));
    let output = regions(
        json!({"constraints": [["a", "b", "NTPP"], ["c", "d", "EC"], ["b", "c", "DC"], ["a", "c", "PO"]]}),
    );
    assert_eq!(
        (&output.json()["clash"], output.code),
        (&json!([["a", "b", "NTPP"], ["a", "c", "PO"], ["b", "c", "DC"]]), 1)
    );
    assert_eq!(
        regions(json!({"regions": 2, "constraints": [[0, 1, "TPP"], [1, 0, "TPP"]]})).json()["closure"],
        "inconsistent"
    );
    regions(json!({"regions": 2, "constraints": [[0, 2, "DC"]]}))
        .assert_refused(&["constraint 1", "no region `2`"]);
    regions(json!({"regions": 2, "constraints": [[0, 1, "PP"]]}))
        .assert_refused(&["`PP` is no RCC-8 relation"]);
    regions(json!({"regions": 1e12, "constraints": []})).assert_refused(&["the limit is 5000"]);
}

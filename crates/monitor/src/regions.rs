//! An RCC-8 network as a JSON file, and what follows from it.

use indexmap::IndexSet;
use pars::model::RelationSet;
use serde::Deserialize;
use serde_json::Value;
use vipars_engine::Error;
use vipars_logic::network::{MOST_REGIONS, Network};
use vipars_logic::rcc8::ANY;
use vipars_logic::{Constraint, Truth, rcc8};

/// The cells that a search for a solution visits in a second, roughly.
const CELLS_A_SECOND: f64 = 1e9;

#[derive(Deserialize)]
struct File {
    #[serde(alias = "Regions", alias = "REGIONS")]
    regions: Option<Value>,
    #[serde(alias = "Constraints", alias = "CONSTRAINTS")]
    constraints: Vec<Value>,
}

/// What is known of a network.
pub struct Analysis {
    /// The regions' names, unless they are only numbered.
    pub names: Option<Vec<String>>,
    /// The pairs that closure constrains, or `None` if it empties one.
    pub closure: Option<Vec<Constraint>>,
    /// `None` if the search gave up.
    pub consistent: Option<bool>,
    /// Given constraints that contradict each other.
    pub clash: Vec<Constraint>,
}

struct Regions {
    names: IndexSet<String>,
    count: usize,
    /// Whether any name is a region.
    open: bool,
}

impl Regions {
    fn new(regions: Option<&Value>) -> Result<Self, String> {
        let mut names = IndexSet::new();
        let count = match regions {
            None => 0,
            Some(Value::Array(listed)) => {
                for name in
                    listed.iter().map(|name| name.as_str().map_or_else(|| name.to_string(), String::from))
                {
                    names
                        .replace(name)
                        .map_or(Ok(()), |twice| Err(format!("the region `{twice}` is listed twice")))?;
                }
                names.len()
            }
            Some(count) => whole(count).ok_or("`regions` must be a count or a list of names")?,
        };
        Ok(Self { names, count, open: regions.is_none() })
    }

    fn find(&mut self, region: &Value) -> Result<u32, String> {
        let name = region.as_str().map_or_else(|| region.to_string(), String::from);
        if self.open {
            self.names.insert(name.clone());
            self.count = self.names.len();
        }
        let number = self.names.get_index_of(&name).or(whole(region)).filter(|number| *number < self.count);
        number.map(|number| number as u32).ok_or_else(|| {
            match pars::nearest(&name, self.names.iter().map(String::as_str)) {
                Some(near) => format!("there is no region `{name}`; did you mean `{near}`?"),
                None if self.names.is_empty() => {
                    format!("there is no region `{name}`: there are {}, numbered from 0", self.count)
                }
                None => format!("there is no region `{name}`"),
            }
        })
    }

    fn constraint(&mut self, constraint: &Value) -> Result<Constraint, String> {
        let Some([a, b, relation]) = constraint.as_array().map(Vec::as_slice) else {
            return Err("it is not of the form [region, region, \"DC|EC\"]".into());
        };
        let words = relation.as_array().map_or(std::slice::from_ref(relation), Vec::as_slice).iter();
        let words: Vec<_> =
            words.map(|word| word.as_str().map_or_else(|| word.to_string(), String::from)).collect();
        Ok((self.find(a)?, self.find(b)?, rcc8::read(&words.join("|"))?))
    }
}

fn whole(value: &Value) -> Option<usize> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}

/// Analyses each network in a text, searching each for about so many seconds at most.
pub fn analyse(origin: &str, text: &str, effort: f64) -> Result<Vec<Analysis>, Error> {
    let files = serde_json::Deserializer::from_str(text).into_iter::<File>();
    let each = files
        .map(|file| analyse_one(&file.map_err(|cause| cause.to_string())?, (effort * CELLS_A_SECOND) as u64));
    let all = each
        .collect::<Result<Vec<_>, _>>()
        .and_then(|all| if all.is_empty() { Err("there is no network".into()) } else { Ok(all) });
    all.map_err(|cause| Error::new(format!("{origin}: {cause}")))
}

fn analyse_one(file: &File, cells: u64) -> Result<Analysis, String> {
    let mut regions = Regions::new(file.regions.as_ref())?;
    let each = file.constraints.iter().enumerate().map(|(index, constraint)| {
        regions
            .constraint(constraint)
            .map_err(|cause| format!("constraint {} ({constraint}): {cause}", index + 1))
    });
    let constraints = each.collect::<Result<Vec<_>, _>>()?;
    if regions.count > MOST_REGIONS {
        return Err(format!("there are {} regions, and the limit is {MOST_REGIONS}", regions.count));
    }
    let names = (!regions.names.is_empty()).then(|| regions.names.into_iter().collect());
    let mut network = Network::default();
    (0..regions.count).for_each(|_| _ = network.add_region());
    for &(a, b, set) in &constraints {
        let both = RelationSet(set.0 & network.given(a, b).0);
        if both.0 == 0 {
            let clash = constraints
                .iter()
                .copied()
                .filter(|other| [(a, b), (b, a)].contains(&(other.0, other.1)))
                .collect();
            return Ok(Analysis { names, closure: None, consistent: Some(false), clash });
        } else if a != b {
            network.give((a, b, both));
        }
    }
    let closure = network.close().then(|| {
        let pairs =
            (0..regions.count as u32).flat_map(|a| (a + 1..regions.count as u32).map(move |b| (a, b)));
        pairs.map(|(a, b)| (a, b, network.closed(a, b))).filter(|closed| closed.2 != ANY).collect()
    });
    let consistent = Some(network.consistent(cells))
        .filter(|truth| *truth != Truth::Unknown)
        .map(|truth| truth == Truth::True);
    let clash = if consistent == Some(false) { network.clash(cells / 10) } else { Vec::new() };
    Ok(Analysis { names, closure, consistent, clash })
}

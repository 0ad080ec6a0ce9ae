//! The chronicles that are being recognised, and the fields and features whose changes are their events.

use pars::{Diagnostic, FileId};
use rustc_hash::{FxHashMap, FxHashSet};
use vipars_logic::chronicle::{Recogniser, Symbol};
use vipars_logic::{Truth, chronicle};

use super::compile::Result;
use super::crs::{self, Kind, Vocabulary};
use super::fields::{self, Fields, NeedId, SourceId};
use super::term::{Datum, Now};
use super::{Event, Time, Value};

/// What gives an attribute its values.
#[derive(Debug)]
enum Feed {
    Field(SourceId, Vec<Symbol>),
    /// A field without the attribute's arguments, which are then the values of fields named as its parameters.
    Bare(SourceId),
    Feature(Datum, Vec<Symbol>),
}

#[derive(Debug)]
struct Running {
    kind: usize,
    points: Vec<String>,
    /// `None` once it has been removed.
    recogniser: Option<Recogniser>,
    instances: u64,
}

#[derive(Debug, Default)]
pub(super) struct Chronicles {
    vocabulary: Vocabulary,
    running: Vec<Running>,
    /// The attributes that some chronicle uses.
    used: Vec<usize>,
    feeds: Vec<(usize, Feed)>,
    /// How many feeds are features, which come first, and the attributes that those feed.
    features: usize,
    computed: FxHashSet<(usize, Vec<Symbol>)>,
    /// The feeds that read each source, and how many feeds the last sample had.
    readers: FxHashMap<SourceId, Vec<usize>>,
    settled: usize,
    /// The fields that features read.
    pub needs: Vec<NeedId>,
    /// Fields that are named as a parameter.
    arguments: FxHashMap<String, SourceId>,
    values: FxHashMap<(usize, Vec<Symbol>), Symbol>,
    /// The events of this sample, the recognitions last.
    events: Vec<chronicle::Event>,
}

/// The arguments of an attribute, if a field's name spells it with them. They may stand after the attribute's name
/// (`door.a`), before its last part (`door.a.state`), or before all of it (`a.door`).
fn arguments(attribute: &str, arity: usize, field: &str) -> Option<Vec<Symbol>> {
    let [own, parts] = [attribute, field].map(|name| fields::parts(name).collect::<Vec<_>>());
    let arity = if parts.len() == own.len() { 0 } else { arity };
    [own.len(), own.len().checked_sub(1)?, 0]
        .into_iter()
        .filter(|_| parts.len() == own.len() + arity)
        .find_map(|at| {
            let rest = parts[..at].iter().chain(&parts[at + arity..]);
            let alike = rest.zip(&own).all(|(a, b)| fields::loose(a) == fields::loose(b));
            alike.then(|| parts[at..at + arity].iter().map(|&part| part.into()).collect())
        })
}

impl Chronicles {
    /// Reads a `.crs` file, and starts its chronicles.
    pub(super) fn read(&mut self, file: FileId, text: &str) -> Result<()> {
        let mut vocabulary = self.vocabulary.clone();
        let definitions = crs::read(file, text, &mut vocabulary)?;
        self.vocabulary = vocabulary;
        for crs::Definition { kind, points, chronicle } in definitions {
            let stretches = chronicle.holds.iter().chain(&chronicle.absences).map(|stretch| stretch.0.kind);
            self.used.extend(chronicle.events.iter().map(|event| event.0.kind).chain(stretches));
            self.running.push(Running {
                kind,
                points,
                recogniser: Some(Recogniser::new(chronicle)),
                instances: 0,
            });
        }
        self.used.retain(|kind| self.vocabulary.kinds[*kind].values.is_some());
        self.used.sort_unstable();
        self.used.dedup();
        Ok(())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    fn kind(&self, kind: usize) -> (&String, &Kind) {
        self.vocabulary.kinds.get_index(kind).expect("kinds are never removed")
    }

    /// The chronicle that a name begins with.
    pub(super) fn number(&self, name: &str) -> Option<usize> {
        let (number, _, kind) = self.vocabulary.kinds.get_full(fields::parts(name).next()?)?;
        kind.values.is_none().then_some(number)
    }

    pub(super) fn arity(&self, chronicle: usize) -> usize {
        self.kind(chronicle).1.parameters.len()
    }

    pub(super) fn is_recognised(&self, chronicle: usize, arguments: &[String]) -> bool {
        let mut recognised = self.events.iter().filter(|event| event.kind == chronicle);
        recognised.any(|event| event.symbols.iter().zip(arguments).all(|(a, b)| a.eq_ignore_ascii_case(b)))
    }

    /// Stops a chronicle, and says whether it was running.
    pub(super) fn remove(&mut self, name: &str) -> bool {
        let kind = self.vocabulary.kinds.get_index_of(name);
        self.running
            .iter_mut()
            .any(|running| Some(running.kind) == kind && running.recogniser.take().is_some())
    }

    /// Each chronicle's name, and how many instances it has had.
    pub(super) fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.running.iter().map(|running| (self.kind(running.kind).0.as_str(), running.instances))
    }

    /// The attributes that a name gives, each with its arguments.
    pub(super) fn attributes(&self, name: &str) -> Vec<(usize, Vec<Symbol>)> {
        let each = self.used.iter().filter_map(|&number| {
            let (attribute, kind) = self.kind(number);
            let found = arguments(attribute, kind.parameters.len(), name)?;
            found
                .iter()
                .zip(&kind.parameters)
                .all(|(argument, parameter)| parameter.1.has(argument))
                .then_some((number, found))
        });
        each.collect()
    }

    /// Forgets which fields and features feed the attributes, so that they can be assigned again after a declaration.
    pub(super) fn unfeed(&mut self) {
        self.feeds.clear();
        self.needs.clear();
        self.computed.clear();
        self.readers.clear();
        (self.features, self.settled) = (0, 0);
    }

    pub(super) fn feed_feature(&mut self, kind: usize, mut arguments: Vec<Symbol>, datum: Datum) {
        arguments.resize(self.arity(kind), "_".into());
        self.computed.insert((kind, arguments.clone()));
        self.feeds.push((kind, Feed::Feature(datum, arguments)));
        self.features += 1;
    }

    /// Lets a field feed the attributes that it names, unless a feature does.
    pub(super) fn feed_field(&mut self, source: SourceId, name: &str) {
        if self
            .vocabulary
            .kinds
            .values()
            .flat_map(|kind| &kind.parameters)
            .any(|parameter| parameter.0.eq_ignore_ascii_case(name))
        {
            self.arguments.insert(name.to_lowercase(), source);
        }
        for (kind, arguments) in self.attributes(name) {
            if !self.computed.contains(&(kind, arguments.clone())) {
                self.readers.entry(source).or_default().push(self.feeds.len());
                let is_bare = arguments.len() < self.arity(kind);
                self.feeds
                    .push((kind, if is_bare { Feed::Bare(source) } else { Feed::Field(source, arguments) }));
            }
        }
    }

    /// An error for each attribute that nothing feeds.
    pub(super) fn lacks(&self, log: &str, others: &[&str]) -> Vec<Diagnostic> {
        let unfed = self.used.iter().filter(|kind| self.feeds.iter().all(|feed| feed.0 != **kind));
        let error = |(name, kind): (&String, &Kind)| {
            fields::suggest(
                Diagnostic::error(format!("{log} has no field for the attribute `{name}`")).at(kind.span),
                name,
                others,
            )
        };
        unfed.map(|&kind| error(self.kind(kind))).collect()
    }

    /// The attributes whose values at the `sample` with this number are not what they were.
    pub(super) fn changes(&self, now: &Now, sample: u64) -> Vec<(usize, Vec<Symbol>, Symbol)> {
        // Only the fields that this sample has set or made stale need a look, and those that have had none yet.
        let mut due: Vec<_> = (0..self.features).chain(self.settled..self.feeds.len()).collect();
        let sources = now.fields.changed().map_or(&[][..], |changed| changed.0);
        due.extend(sources.iter().filter_map(|source| self.readers.get(source)).flatten());
        due.sort_unstable();
        due.dedup();
        let each = due.into_iter().map(|feed| &self.feeds[feed]).filter_map(|(kind, feed)| {
            let (value, arguments) = match feed {
                Feed::Field(source, arguments) => (now.fields.current(*source).clone(), arguments.clone()),
                Feed::Feature(datum, arguments) => (now.datum(datum), arguments.clone()),
                Feed::Bare(source) if now.fields.slot(*source).sample == sample => {
                    (now.fields.current(*source).clone(), self.bare_arguments(*kind, now.fields)?)
                }
                Feed::Bare(_) => return None,
            };
            let (subject, symbol) = ((*kind, arguments), self.symbol(*kind, &value, now));
            let before = self.values.get(&subject).map_or(chronicle::UNKNOWN, |before| before);
            (!before.eq_ignore_ascii_case(&symbol)).then_some((subject.0, subject.1, symbol))
        });
        each.collect()
    }

    fn bare_arguments(&self, kind: usize, fields: &Fields) -> Option<Vec<Symbol>> {
        let each = self.kind(kind).1.parameters.iter().map(|(parameter, domain)| {
            let Some(source) = self.arguments.get(&parameter.to_lowercase()) else { return Some("_".into()) };
            Some(word(&fields.slot(*source).value)).filter(|argument| domain.has(argument))
        });
        each.collect()
    }

    fn symbol(&self, kind: usize, value: &Value, now: &Now) -> Symbol {
        let (name, Kind { values: Some(domain), .. }) = self.kind(kind) else { return word(value) };
        let symbol = match value.truth() {
            Some(Truth::True) if domain.is_boolean() => "true".into(),
            Some(Truth::False) if domain.is_boolean() => "false".into(),
            Some(Truth::Unknown) if !domain.has(&word(value)) => chronicle::UNKNOWN.into(),
            _ => word(value),
        };
        if domain.has(&symbol) || *symbol == *chronicle::UNKNOWN {
            return symbol;
        }
        now.report_fault(|| format!("`{name}` is {value}, which is outside its domain"));
        chronicle::UNKNOWN.into()
    }

    /// Takes the changes of a sample, whose time is `now` after `origin`, and reports the instances that it completes.
    pub(super) fn step(
        &mut self,
        changes: Vec<(usize, Vec<Symbol>, Symbol)>,
        origin: Time,
        now: i64,
        report: &mut Vec<Event>,
    ) -> std::result::Result<(), String> {
        self.events.clear();
        self.settled = self.feeds.len();
        for (kind, mut symbols, after) in changes {
            let before = self.values.insert((kind, symbols.clone()), after.clone());
            symbols.extend([before.unwrap_or(chronicle::UNKNOWN.into()), after]);
            self.events.push(chronicle::Event { kind, symbols });
        }
        let (time, mut result) = (|offset: i128| Time(origin.0 + offset), Ok(()));
        for running in &mut self.running {
            let Some((recogniser, (name, kind))) =
                running.recogniser.as_mut().zip(self.vocabulary.kinds.get_index(running.kind))
            else {
                continue;
            };
            let Ok(instances) = recogniser.step(now, &self.events) else {
                let most = chronicle::MOST_KEPT;
                result = Err(format!(
                    "the chronicle `{name}` has more than {most} events or candidates: bound its time points more tightly"
                ));
                running.recogniser = None;
                continue;
            };
            for chronicle::Instance { variables, times, .. } in instances {
                let symbols: Vec<_> = variables.into_iter().take(kind.parameters.len()).flatten().collect();
                running.instances += 1;
                report.push(Event::Instance {
                    name: name.clone(),
                    arguments: kind
                        .parameters
                        .iter()
                        .zip(&symbols)
                        .map(|(own, symbol)| (own.0.clone(), symbol.to_string()))
                        .collect(),
                    begin: time(times.iter().copied().min().unwrap_or(0)),
                    end: time(times.iter().copied().max().unwrap_or(0)),
                    times: running.points.iter().cloned().zip(times.into_iter().map(time)).collect(),
                    detected_at: time(now.into()),
                });
                self.events.push(chronicle::Event { kind: running.kind, symbols });
            }
        }
        result
    }
}

fn word(value: &Value) -> Symbol {
    match value {
        Value::Text(text) => text.clone(),
        unknown if unknown.is_unknown() => chronicle::UNKNOWN.into(),
        other => other.to_string().into(),
    }
}

//! One call of the navigation stack, from a row of numbers to a row of results.

use pars::model::Nav2Function;
use smallvec::SmallVec;
use vipars_base::math;
use vipars_navigation::{Amcl, Cycle, Following, MEMORY, Mark, Pose, Route, Situation, Stack, Thing};

use super::servers::Server;
use super::things::Outline;

/// No result is larger than this. It is enough for any whole number that a double holds exactly.
pub(in crate::expr) const LARGEST_RESULT: f64 = 1e16;

/// A list of goals is filled up with poses whose x is at least this, which stand for no goal.
const NO_GOAL: f64 = 1e9;

/// At how many points a path is searched for the place at which to cut it.
const CUT_POINTS: usize = 1024;

/// A function of navigation, with all that is needed to read its numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Routine {
    pub function: Nav2Function,
    pub server: Server,
    pub things: Vec<Outline>,
    /// The length of its list of goals.
    pub goals: usize,
    pub results: usize,
}

/// A routine whose numbers are known in part. The others are its operands.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Call {
    routine: Routine,
    /// All numbers as bits, with zero for each operand.
    known: Vec<u64>,
    /// Where each operand goes among the numbers.
    places: Vec<usize>,
}

impl Call {
    pub(super) fn new(routine: Routine, known: &[f64], places: Vec<usize>) -> Self {
        Self { routine, known: known.iter().map(|x| x.to_bits()).collect(), places }
    }

    pub fn function(&self) -> Nav2Function {
        self.routine.function
    }

    /// How many results it has.
    pub fn results(&self) -> usize {
        self.routine.results
    }

    /// A function that makes the call for one run after another. It takes the operands, and fills the results.
    pub fn caller<I: Iterator<Item = f64>>(&self) -> impl FnMut(I, &mut [f64]) {
        let mut numbers: Vec<_> = self.known.iter().map(|&bits| f64::from_bits(bits)).collect();
        move |operands, results| {
            self.places.iter().zip(operands).for_each(|(&place, x)| numbers[place] = x);
            self.routine.run(&numbers, results);
        }
    }
}

/// Takes a routine's numbers from the front.
pub(super) struct Reader<'a>(&'a [f64]);

impl<'a> Reader<'a> {
    pub(super) fn rows<const N: usize>(&mut self, count: usize) -> &'a [[f64; N]] {
        let (taken, rest) = self.0.split_at(N * count);
        self.0 = rest;
        taken.as_chunks().0
    }

    /// The graph does not keep the sign of zero, so no routine may see it.
    pub(super) fn array<const N: usize>(&mut self) -> [f64; N] {
        self.rows(1)[0].map(|x| x + 0.0)
    }

    pub(super) fn real(&mut self) -> f64 {
        self.array::<1>()[0]
    }

    /// A list of goals, without those that fill it up and without repetitions.
    fn goals(&mut self, count: usize) -> SmallVec<[Pose; 4]> {
        let mut goals: SmallVec<_> =
            (0..count).map(|_| self.array()).filter(|goal: &Pose| goal[0] < NO_GOAL).collect();
        goals.dedup();
        goals
    }
}

/// Fills a routine's results from the front.
struct Writer<'a>(std::slice::IterMut<'a, f64>);

impl Writer<'_> {
    fn put(&mut self, numbers: &[f64]) -> &mut Self {
        for (x, result) in numbers.iter().zip(&mut self.0) {
            *result = x.clamp(-LARGEST_RESULT, LARGEST_RESULT);
        }
        self
    }
}

impl Routine {
    pub(super) fn run(&self, numbers: &[f64], results: &mut [f64]) {
        results.fill(0.0);
        let (reader, writer) = (&mut Reader(numbers), &mut Writer(results.iter_mut()));
        match &self.server {
            Server::Stack(stack) => self.run_stack(stack, reader, writer),
            Server::Amcl(amcl) => localise(amcl, reader, writer),
        }
    }

    fn run_stack(&self, stack: &Stack, reader: &mut Reader, writer: &mut Writer) {
        let (belief, truth) = (reader.array(), reader.array());
        let things: SmallVec<[Thing; 8]> = self.things.iter().map(|outline| outline.read(reader)).collect();
        let (situation, count) = (Situation { truth, belief, things: &things }, things.len());
        match self.function {
            Nav2Function::MarkGlobal | Nav2Function::MarkLocal => {
                let mut marks = SmallVec::<[Mark; 8]>::from_slice(reader.rows(count));
                match self.function {
                    Nav2Function::MarkGlobal => stack.mark_global(&situation, &mut marks),
                    _ => stack.mark_local(&situation, &mut marks),
                }
                writer.put(marks.as_flattened());
            }
            Nav2Function::Plan => {
                let (marks, goals) = (reader.rows(count), reader.goals(self.goals));
                let plan = stack.plan(belief, &goals, marks, &things);
                writer
                    .put(&plan.end)
                    .put(&[plan.error.into()])
                    .put(&plan.key)
                    .put(&[plan.length, plan.unknown_length]);
            }
            Nav2Function::IsMotionClear => {
                let (marks, velocity, duration) = (reader.rows(count), reader.array(), reader.real());
                writer.put(&[stack.is_motion_clear(&situation, marks, velocity, duration).into()]);
            }
            Nav2Function::Monitor => _ = writer.put(&stack.monitor(&situation, reader.array())),
            _ => {
                let (goals, key, marks) = (reader.goals(self.goals), reader.array(), reader.rows(count));
                // Before the first plan there is no path, and every result is zero.
                if !goals.is_empty() {
                    let route = Route { key, goals: &goals, marks, things: &things };
                    self.run_on_path(stack, &route, situation, reader, writer);
                }
            }
        }
    }

    fn run_on_path(
        &self,
        stack: &Stack,
        route: &Route,
        situation: Situation,
        reader: &mut Reader,
        writer: &mut Writer,
    ) {
        let count = route.things.len();
        match self.function {
            Nav2Function::IsPathValid => {
                writer.put(&[stack.is_path_valid(route, situation.belief, reader.rows(count)).into()]);
            }
            Nav2Function::PathPoints => {
                let mut points = [[0.0; 2]; pars::model::PATH_POINTS];
                stack.sample_path(route, &mut points);
                writer.put(points.as_flattened());
            }
            Nav2Function::PathCut => _ = writer.put(&cut(stack, route, reader.real())),
            _ => {
                let (local_marks, [is_new_path, luck, place], velocity) =
                    (reader.rows(count), reader.array(), reader.array());
                let (mut state, used) = (Following { place, memory: [0.0; MEMORY] }, stack.memory_used());
                state.memory[..used].fill_with(|| reader.real());
                let cycle = Cycle {
                    situation,
                    local_marks,
                    velocity,
                    is_new_path: is_new_path > 0.0,
                    seed: luck.to_bits(),
                };
                let command = stack.follow(route, &cycle, &mut state);
                writer.put(&[command.is_valid.into()]).put(&state.memory[..used]);
                writer.put(&[state.place, command.remaining]).put(&command.velocity);
            }
        }
    }
}

/// The last pose of a path that lies at least `distance` from its end, or else its first. It faces the end.
fn cut(stack: &Stack, route: &Route, distance: f64) -> Pose {
    let mut points = vec![[0.0; 2]; CUT_POINTS];
    stack.sample_path(route, &mut points);
    let [end_x, end_y] = points[CUT_POINTS - 1];
    let is_far = |[x, y]: &&[f64; 2]| math::length_and_inverse(end_x - x, end_y - y).0 >= distance;
    let [x, y] = *points.iter().rfind(is_far).unwrap_or(&points[0]);
    [x, y, vipars_base::operator::Binary::Atan2.apply(end_y - y, end_x - x)]
}

fn localise(amcl: &Amcl, reader: &mut Reader, writer: &mut Writer) {
    let (mut belief, mut covariance) = (reader.array(), reader.array());
    amcl.update(&mut belief, &mut covariance, reader.array(), reader.array(), reader.array());
    writer.put(&belief).put(&covariance);
}

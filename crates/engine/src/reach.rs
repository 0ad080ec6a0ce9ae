//! Warns of a mission that looks further than its robot's sensors reach.
//!
//! It follows constant arguments into functions and processes, up to a test such as `norm(echo.at) < limit`.

use indexmap::IndexMap;
use pars::model::{BinaryOp, Builtin, Expr, ExprKind, Role, SignalId, Term, TermKind, Type, split_alias};
use pars::{Diagnostic, Span};
use rustc_hash::FxHashSet;
use vipars_flow::expr::LoadedModel;
use vipars_flow::network::{Usage, subexpressions, subterms, terms_in};

/// MissionLab asks for this range, in metres, to mean as far as the sensor can see.
const UNLIMITED: f64 = 1000.0;

/// For each parameter or local, the constant that it was given, if any.
type Constants<'m> = Vec<Option<&'m Expr>>;

pub(super) fn warnings(loaded: &LoadedModel) -> Vec<Diagnostic> {
    let mut search = Search { loaded, seen: FxHashSet::default(), found: IndexMap::new() };
    loaded.model.processes.iter().for_each(|process| search.body(&process.body, &Vec::new()));
    search.found.into_values().collect()
}

struct Search<'m> {
    loaded: &'m LoadedModel,
    /// The bodies that have been searched, each with the addresses of its constants.
    seen: FxHashSet<(*const (), Vec<Option<*const Expr>>)>,
    found: IndexMap<Span, Diagnostic>,
}

fn constant<'m>(expr: &'m Expr, variables: &Constants<'m>, locals: &Constants<'m>) -> Option<&'m Expr> {
    match expr.kind {
        ExprKind::Variable(id) => *variables.get(id.index())?,
        ExprKind::Local(index) => *locals.get(index)?,
        _ => (expr.constant && expr.ty == Type::Real).then_some(expr),
    }
}

impl<'m> Search<'m> {
    fn is_new<T>(&mut self, body: &T, constants: &Constants) -> bool {
        // Each way to pass constants on is searched by itself, so the number of searches needs a limit.
        let addresses = constants.iter().map(|constant| constant.map(std::ptr::from_ref)).collect();
        self.seen.len() < 100_000 && self.seen.insert((std::ptr::from_ref(body).cast(), addresses))
    }

    fn body(&mut self, body: &'m Term, variables: &Constants<'m>) {
        for term in terms_in(body) {
            subterms(term).0.iter().for_each(|expr| self.expr(expr, variables, &Vec::new(), None));
            if let TermKind::Call(call) = &term.kind {
                let given = call
                    .arguments
                    .iter()
                    .map(|argument| constant(argument, variables, &Vec::new()))
                    .collect();
                let callee = &self.loaded.model[call.process].body;
                if !call.recursive && !call.arguments.is_empty() && self.is_new(callee, &given) {
                    self.body(callee, &given);
                }
            }
        }
    }

    /// `readings` is the signal that a comprehension around the expression runs over, if any.
    fn expr(
        &mut self,
        expr: &'m Expr,
        variables: &Constants<'m>,
        locals: &Constants<'m>,
        mut readings: Option<SignalId>,
    ) {
        match &expr.kind {
            _ if expr.constant => return,
            ExprKind::Comprehension(each) | ExprKind::Reduce(_, each) => {
                match (&each.list.kind, &each.list.ty) {
                    (_, Type::List(_, 0)) => return,
                    (&ExprKind::Signal(signal), _) => readings = Some(signal),
                    _ => {}
                }
            }
            ExprKind::Call(function, arguments) => {
                let given = arguments.iter().map(|argument| constant(argument, variables, locals)).collect();
                let body = &self.loaded.model[*function].body;
                if self.is_new(body, &given) {
                    self.expr(body, &Vec::new(), &given, None);
                }
            }
            ExprKind::Binary(BinaryOp::Less | BinaryOp::LessOrEqual, length, limit)
            | ExprKind::Binary(BinaryOp::Greater | BinaryOp::GreaterOrEqual, limit, length) => {
                if let Some(limit) = constant(limit, variables, locals) {
                    self.compare(length, limit, readings);
                }
            }
            _ => {}
        }
        subexpressions(expr).into_iter().for_each(|inner| self.expr(inner, variables, locals, readings));
    }

    /// Warns if `length` is the distance of a reading, perhaps less a radius, and `limit` is beyond its sensor's range.
    fn compare(&mut self, mut length: &Expr, limit: &Expr, readings: Option<SignalId>) -> Option<()> {
        let (loaded, model) = (self.loaded, &self.loaded.model);
        if let ExprKind::Binary(BinaryOp::Subtract, centre, _) = &length.kind {
            length = centre;
        }
        let ExprKind::Builtin(Builtin::Norm, offset) = &length.kind else { return None };
        let ExprKind::Member(reading, _) = &offset[0].kind else { return None };
        let mut usage = Usage::default();
        usage.add(model, reading);
        let signal = &model[usage.reads.first().copied().or(readings)?];
        let (sensor, role) = match (Role::of(&signal.name)?, &signal.ty) {
            (Role::Echoes, _) => ("laser", Role::LaserRange),
            (Role::Sightings, Type::List(_, 1..)) => ("camera", Role::CameraRange),
            _ => return None,
        };
        let alias = split_alias(&signal.name).0;
        let range = model.definitions.iter().find(|it| split_alias(&it.name) == (alias, role.name()))?;
        let [asked, reach] =
            [limit, constant(&range.value, &Vec::new(), &Vec::new())?].map(|x| loaded.real(x).ok());
        let (asked, reach) = asked.zip(reach).filter(|&(asked, reach)| reach < asked && asked < UNLIMITED)?;
        let warning = Diagnostic::warning(format!(
            "the mission looks {asked} m far, but the robot's {sensor} has a range of {reach} m"
        ));
        let warning = warning
            .label(limit.span, format!("nothing beyond {reach} m is ever sensed"))
            .hint(format!("ask for less, or set `{}` if the real {sensor} reaches further", range.name));
        self.found.entry(limit.span).or_insert(warning);
        Some(())
    }
}

//! The signatures of the built-in functions of navigation.

use super::Checker;
use super::expr::Typed;
use super::types::{POINT, list};
use crate::Diagnostic;
use crate::model::{Builtin, Expr, ExprKind, Nav2Function, PATH_POINTS, Type};

const POSE: Type = Type::Vector(3);

/// Each function's name, and its parameters as a hint shows them.
pub(super) const FUNCTIONS: [(&str, &str, Nav2Function); 13] = [
    ("nav2_pose", "point or pose", Nav2Function::Pose),
    ("nav2_walls", "region", Nav2Function::Walls),
    ("nav2_mark_global", "stack, situation, marks", Nav2Function::MarkGlobal),
    ("nav2_mark_local", "stack, situation, marks", Nav2Function::MarkLocal),
    ("nav2_plan", "stack, situation, marks, goals", Nav2Function::Plan),
    ("nav2_is_path_valid", "stack, situation, route, marks", Nav2Function::IsPathValid),
    ("nav2_path_points", "stack, situation, route", Nav2Function::PathPoints),
    ("nav2_path_cut", "stack, situation, route, distance", Nav2Function::PathCut),
    ("nav2_require_latest", "condition", Nav2Function::RequireLatest),
    ("nav2_follow", "stack, situation, route, marks, cycle", Nav2Function::Follow),
    ("nav2_is_motion_clear", "stack, situation, marks, velocity, duration", Nav2Function::IsMotionClear),
    ("nav2_monitor", "stack, situation, command", Nav2Function::Monitor),
    ("nav2_localise", "settings, belief, covariance, moved, truth, noise", Nav2Function::Localise),
];

/// The fields must be given in the order of their names.
fn record<const N: usize>(fields: [(&str, Type); N]) -> Type {
    Type::Record(fields.map(|(name, ty)| (name.to_owned(), ty)).into())
}

fn field<'t>(ty: &'t Type, name: &str) -> &'t Type {
    let Type::Record(fields) = ty else { return &Type::Never };
    fields.iter().find(|field| field.0 == name).map_or(&Type::Never, |field| &field.1)
}

/// A list of `item` that is as long as `given`.
fn list_like(given: &Type, item: Type) -> Type {
    list(item, if let Type::List(_, length) = given { *length } else { 1 })
}

impl Checker<'_, '_> {
    pub(super) fn navigation(&mut self, function: Nav2Function, arguments: Vec<Expr>) -> Typed {
        use Nav2Function::*;
        use Type::{Bool, Real, Region};
        if arguments.iter().any(|argument| argument.ty == Type::Never) {
            return self.hole();
        }
        let first = &arguments[0];
        if !first.constant && !matches!(function, Pose | RequireLatest) {
            let error =
                Diagnostic::error("Nav2's settings and maps must be the same in all runs").at(first.span);
            return self
                .refuse(error.hint("no param of Nav2, and no map or mask, may read a `random` or a signal"));
        }
        let stack = if let Type::Record(_) = first.ty { first.ty.clone() } else { record([]) };
        let situation = record([("belief", POSE), ("things", Region), ("truth", POSE)]);
        let poses = |index: usize| list_like(&arguments[index].ty, POSE);
        let route = || {
            let poses = |name| list_like(field(&arguments[2].ty, name), POSE);
            record([("goals", poses("goals")), ("key", POINT), ("marks", poses("marks"))])
        };
        let (wanted, ty) = match function {
            Pose => (vec![if first.ty == POINT { POINT } else { POSE }], POSE),
            Walls => (vec![Region], Region),
            MarkGlobal | MarkLocal => (vec![stack, situation, poses(2)], poses(2)),
            Plan => (
                vec![stack, situation, poses(2), poses(3)],
                record([
                    ("end", POSE),
                    ("error", Real),
                    ("key", POINT),
                    ("length", Real),
                    ("unknown_length", Real),
                ]),
            ),
            IsPathValid => (vec![stack, situation, route(), poses(3)], Bool),
            PathPoints => (vec![stack, situation, route()], list(POINT, PATH_POINTS)),
            PathCut => (vec![stack, situation, route(), Real], POSE),
            RequireLatest => (vec![Bool], Bool),
            Follow => {
                let memory = list_like(field(&arguments[4].ty, "memory"), Real);
                let cycle = record([
                    ("is_new_path", Bool),
                    ("luck", Real),
                    ("memory", memory.clone()),
                    ("place", Real),
                    ("velocity", POSE),
                ]);
                let command = record([
                    ("is_valid", Bool),
                    ("memory", memory),
                    ("place", Real),
                    ("remaining", Real),
                    ("velocity", POSE),
                ]);
                (vec![stack, situation, route(), poses(3), cycle], command)
            }
            IsMotionClear => (vec![stack, situation, poses(2), POSE, Real], Bool),
            Monitor => (vec![stack, situation, POSE], POSE),
            Localise => (
                vec![stack, POSE, Type::Vector(6), POSE, POSE, POSE],
                record([("belief", POSE), ("covariance", Type::Vector(6))]),
            ),
        };
        let arguments = arguments.into_iter().zip(&wanted).map(|(argument, ty)| self.expect(argument, ty));
        (ExprKind::Builtin(Builtin::Nav2(function), arguments.collect()), ty)
    }
}

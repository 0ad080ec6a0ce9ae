//! The names by which `navigation.pars` tells reports what Nav2 does. `docs/review.md` describes what is made of them.

use super::{DefinitionId, Model, SignalId, Type, split_alias};

/// One robot that runs Nav2.
#[derive(Clone, Debug)]
pub struct Navigation {
    /// Its instance, such as `lead`. It is empty at the top level.
    pub alias: String,
    /// The pose that the stack believes the robot has.
    pub pose: SignalId,
    /// A list of points along the latest plan. They are all equal before the first.
    pub path: SignalId,
    /// A vector that begins with the place of the goal.
    pub goal: SignalId,
    /// How many plans it has made.
    pub plans: SignalId,
    /// How many of those took another way than the one before.
    pub reroutes: SignalId,
    /// How many recovery actions it has started.
    pub recoveries: SignalId,
    /// Nav2's latest error code, or 0.
    pub error: SignalId,
    /// The region of the things that are not on its map.
    pub unmapped: Option<DefinitionId>,
    /// The region of its map.
    pub map: Option<DefinitionId>,
    /// The region of its keep-out mask.
    pub keep_out: Option<DefinitionId>,
}

impl Model {
    /// The robots that run Nav2. A model may have one or two of these names for its own purposes, so only an instance
    /// with all of the signals counts.
    pub fn navigations(&self) -> Vec<Navigation> {
        let names = self.signals.iter().map(|signal| split_alias(&signal.name));
        names.filter(|name| name.1 == "nav_path").filter_map(|(alias, _)| self.navigation(alias)).collect()
    }

    fn navigation(&self, alias: &str) -> Option<Navigation> {
        let signal = |name: &str, fits: fn(&Type) -> bool| {
            let mut all = (0..).map(SignalId).zip(&self.signals);
            all.find(|(_, it)| split_alias(&it.name) == (alias, name) && fits(&it.ty)).map(|found| found.0)
        };
        let region = |name: &str| {
            let mut all = (0..).map(DefinitionId).zip(&self.definitions);
            all.find(|(_, it)| split_alias(&it.name) == (alias, name) && it.value.ty == Type::Region)
                .map(|found| found.0)
        };
        let is_real: fn(&Type) -> bool = |ty| *ty == Type::Real;
        let is_place: fn(&Type) -> bool = |ty| matches!(ty, Type::Vector(2..));
        Some(Navigation {
            alias: alias.to_owned(),
            pose: signal("nav_pose", is_place)?,
            path: signal("nav_path", |ty| matches!(ty, Type::List(item, 2..) if **item == Type::Vector(2)))?,
            goal: signal("nav_goal", is_place)?,
            plans: signal("nav_plans", is_real)?,
            reroutes: signal("nav_reroutes", is_real)?,
            recoveries: signal("nav_recoveries", is_real)?,
            error: signal("nav_error", is_real)?,
            unmapped: region("unmapped"),
            map: region("nav_map"),
            keep_out: region("nav_keep_out"),
        })
    }
}

//! The two costmaps: the robot's outline, and the layers and filters that are listed and enabled.

use pars::Diagnostic;

use crate::file::File;
use crate::nodes::Scope;
use crate::plugins::{self, Plugin};
use crate::reader::{Reader, is_placeholder};
use crate::review::{self, Review};
use crate::{keys, masks, sensors};

const UNSET_LAYERS: [(&str, &str); 3] = [
    ("static_layer", "StaticLayer"),
    ("obstacle_layer", "ObstacleLayer"),
    ("inflation_layer", "InflationLayer"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Static,
    Obstacles,
    Inflation,
    KeepOut,
    Speed,
    /// It changes no cost where sensors are free of noise.
    Idle,
    Unknown,
}

fn role(layer: &Plugin) -> Role {
    match layer.class.as_str() {
        "StaticLayer" => Role::Static,
        "ObstacleLayer" | "VoxelLayer" | "SpatioTemporalVoxelLayer" | "NonPersistentVoxelLayer" => {
            Role::Obstacles
        }
        "InflationLayer" | "LegacyInflationLayer" => Role::Inflation,
        "KeepoutFilter" => Role::KeepOut,
        "SpeedFilter" => Role::Speed,
        "BinaryFilter" => Role::Idle,
        _ => Role::Unknown,
    }
}

pub(crate) fn read(reader: &mut Reader, file: &File) {
    for (prefix, table) in [("global", &keys::GLOBAL_COSTMAP), ("local", &keys::LOCAL_COSTMAP)] {
        let node = format!("{prefix}_costmap");
        if !file.has(&node) {
            continue;
        }
        let scope = file.node(&node).scope();
        let mut layers = plugins::list(reader, &scope, "plugins", &UNSET_LAYERS);
        layers.extend(plugins::list(reader, &scope, "filters", &[]));
        layers.retain(|layer| is_enabled(reader, layer));
        let costmap = Costmap { prefix, scope, layers };

        let mut review = Review::of(&format!("the {prefix} costmap"));
        costmap.outline(reader);
        let mut modelled = review::set_all(reader, &costmap.scope, prefix, &keys::COSTMAP);
        modelled.extend(review::set_all(reader, &costmap.scope, prefix, table));
        review.check(reader, &costmap.scope, &modelled, &[&keys::COSTMAP, table]);
        costmap.extent(reader);
        costmap.layers(reader, &mut review);
        costmap.order(reader);
        review.report(reader);

        if let Some(filter) = costmap.with(Role::KeepOut).next() {
            masks::keep_out(reader, file, filter);
        }
        if let Some(filter) = costmap.with(Role::Speed).next() {
            masks::speed(reader, file, filter);
        }
    }
    if file.has("global_costmap") {
        let (is_used, scope) = (reader.parameters.uses_speed_mask, file.node("global_costmap").scope());
        reader.derive("speed_filter_enabled", is_used, &scope, "filters");
    }
}

/// A filter whose switch is left to the launch file counts as on, since it does nothing without a mask.
fn is_enabled(reader: &mut Reader, layer: &Plugin) -> bool {
    let is_open = layer.scope.get("enabled").is_some_and(|entry| is_placeholder(entry.value()));
    if is_open && matches!(role(layer), Role::KeepOut | Role::Speed | Role::Idle) {
        reader.parameters.masks_left_to_launch = true;
        return true;
    }
    reader.boolean(&layer.scope, "enabled").unwrap_or(true)
}

struct Costmap<'a> {
    prefix: &'static str,
    scope: Scope<'a>,
    /// Its enabled layers and then its enabled filters, in the order in which Nav2 applies them.
    layers: Vec<Plugin<'a>>,
}

impl<'a> Costmap<'a> {
    fn with(&self, wanted: Role) -> impl Iterator<Item = &Plugin<'a>> {
        self.layers.iter().filter(move |layer| role(layer) == wanted)
    }

    fn name(&self, key: &str) -> String {
        format!("{}_{key}", self.prefix)
    }

    /// A footprint wins over the radius.
    fn outline(&self, reader: &mut Reader) {
        let corners = reader.outline(&self.scope, "footprint").map_or(0, |points| points.len());
        if corners == 1 || corners == 2 {
            let message = "a footprint needs three points, so Nav2 uses `robot_radius` instead";
            return self.radius(
                reader,
                Some(Diagnostic::warning(message).at(reader.span(&self.scope, "footprint"))),
            );
        }
        reader.set(&self.name("footprint"), &self.scope, "footprint");
        if corners == 0 {
            let message =
                "a costmap has neither `robot_radius` nor `footprint`, so Nav2 takes a radius of 0.1 m there";
            let warning = Diagnostic::warning(message).at(reader.span(&self.scope, "robot_radius"));
            self.radius(reader, Some(warning).filter(|_| self.scope.get("robot_radius").is_none()));
        }
    }

    fn radius(&self, reader: &mut Reader, warning: Option<Diagnostic>) {
        reader.set(&self.name("robot_radius"), &self.scope, "robot_radius");
        if let Some(warning) = warning {
            reader.warn(warning);
        }
    }

    /// The model's global costmap is the whole map, and its local costmap moves with the robot.
    fn extent(&self, reader: &mut Reader) {
        let is_rolling = reader.boolean(&self.scope, "rolling_window").unwrap_or(false);
        let (message, key) = match self.prefix {
            "local" if !is_rolling => (
                "the local costmap does not move with the robot; one that does stands in for it",
                "rolling_window",
            ),
            "global" if self.with(Role::Static).next().is_none() => (
                "the global costmap has no static layer, but vipars plans as if the whole map were known",
                "plugins",
            ),
            "global" if is_rolling => (
                "the global costmap is a rolling window, but vipars plans on the whole map",
                "rolling_window",
            ),
            _ => return,
        };
        reader.doubt(Diagnostic::warning(message).at(reader.span(&self.scope, key)));
    }

    fn layers(&self, reader: &mut Reader, review: &mut Review) {
        let has = |role| self.with(role).next().is_some();
        if self.prefix == "local" {
            reader.derive("local_static_layer", has(Role::Static), &self.scope, "plugins");
        }
        reader.derive(&self.name("inflation_layer"), has(Role::Inflation), &self.scope, "plugins");
        reader.derive(&self.name("keepout_filter"), has(Role::KeepOut), &self.scope, "filters");
        for (role, table) in [(Role::Static, &keys::STATIC_LAYER), (Role::Inflation, &keys::INFLATION_LAYER)]
        {
            if let Some(layer) = self.with(role).next() {
                review.take(reader, &layer.scope, self.prefix, table);
            }
        }
        sensors::read(
            reader,
            review,
            self.prefix,
            &self.scope,
            &self.with(Role::Obstacles).collect::<Vec<_>>(),
        );
        for layer in self.with(Role::Unknown).chain(self.with(Role::Static).skip(1)) {
            let message =
                format!("the layer `{}` ({}) is not modelled, and is left out", layer.id, layer.class);
            let warning = Diagnostic::warning(message).at(layer.span);
            // Beside a laser, these two change little.
            if ["DenoiseLayer", "RangeSensorLayer"].contains(&layer.class.as_str()) && has(Role::Obstacles) {
                reader.warn(warning);
            } else {
                reader.doubt(warning);
            }
        }
    }

    /// The model applies the map, the marks, one inflation and the keep-out mask, in that order.
    fn order(&self, reader: &mut Reader) {
        let after = |earlier: Role, later: Role| {
            let rest = self.layers.iter().skip_while(move |layer| role(layer) != earlier);
            rest.skip(1).find(move |layer| role(layer) == later)
        };
        let last_inflation = self.layers.iter().rposition(|layer| role(layer) == Role::Inflation);
        let uninflated = &self.layers[last_inflation.unwrap_or(self.layers.len())..];
        if let Some(layer) =
            uninflated.iter().find(|layer| matches!(role(layer), Role::Static | Role::Obstacles))
        {
            let message = format!(
                "`{}` is listed after the inflation layer, so Nav2 does not inflate it, but vipars does",
                layer.id
            );
            reader.doubt(Diagnostic::warning(message).at(reader.span(&self.scope, "plugins")));
        } else if let Some(layer) = after(Role::Obstacles, Role::Static)
            && reader.boolean(&self.scope, "use_maximum") != Some(true)
        {
            let message = format!(
                "`{}` is listed after what the sensors mark, so Nav2 overwrites the marks, but vipars keeps them",
                layer.id
            );
            reader.doubt(Diagnostic::warning(message).at(reader.span(&self.scope, "plugins")));
        }
        if let Some(layer) = after(Role::KeepOut, Role::Inflation) {
            let message =
                format!("`{}` inflates the keep-out zones, but vipars gives them no margin", layer.id);
            reader.warn(
                Diagnostic::warning(message)
                    .at(layer.span)
                    .hint("widen the zones in the mask that vipars reads"),
            );
        } else if let Some(layer) = after(Role::Inflation, Role::Inflation) {
            let message =
                format!("only the first inflation layer is modelled, and `{}` is left out", layer.id);
            reader.warn(Diagnostic::warning(message).at(layer.span));
        }
    }
}

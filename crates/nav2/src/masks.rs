//! Follows a costmap filter's topics to the servers of its mask, whatever those are called.

use pars::Diagnostic;

use crate::Named;
use crate::file::File;
use crate::nodes::Node;
use crate::plugins::Plugin;
use crate::reader::Reader;

pub(crate) fn keep_out(reader: &mut Reader, file: &File, filter: &Plugin) {
    reader.parameters.uses_keep_out = true;
    if let Some(info) = info_server(file, filter) {
        reader.parameters.keep_out_mask =
            mask(reader, file, &info).or(reader.parameters.keep_out_mask.take());
    }
}

pub(crate) fn speed(reader: &mut Reader, file: &File, filter: &Plugin) {
    reader.parameters.uses_speed_mask = true;
    let Some(info) = info_server(file, filter) else { return };
    reader.parameters.speed_mask = mask(reader, file, &info);
    let scope = info.scope();
    match reader.number(&scope, "type") {
        Some(kind @ (1.0 | 2.0)) => reader.derive("speed_filter_percentage", kind == 1.0, &scope, "type"),
        _ => {
            let message = "the speed filter's server needs `type` 1 or 2, or Nav2 limits no speed; vipars takes 1, per cent";
            reader.doubt(Diagnostic::warning(message).at(reader.span(&scope, "type")));
        }
    }
    reader.set_or("speed_filter_base", &scope, "base", "0");
    reader.set_or("speed_filter_multiplier", &scope, "multiplier", "1");
}

fn info_server(file: &File, filter: &Plugin) -> Option<Node> {
    publisher(file, "filter_info_topic", filter.scope.text("filter_info_topic")?)
}

fn mask(reader: &mut Reader, file: &File, info: &Node) -> Option<Named> {
    let server = publisher(file, "topic_name", info.scope().text("mask_topic").unwrap_or("filter_mask"))?;
    reader.text(&server.scope(), "yaml_filename")
}

/// The node in which `key` names this topic, in whatever namespace.
fn publisher(file: &File, key: &str, topic: &str) -> Option<Node> {
    let mut ours = file.sections.iter().filter(|section| section.is_in(&file.namespace));
    let section = ours.find(|section| {
        section.text(key).is_some_and(|own| own.rsplit('/').next() == topic.rsplit('/').next())
    })?;
    Node::gather(section.name()?, &file.sections, &file.namespace).ok()
}

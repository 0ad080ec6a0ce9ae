//! A `TreeNodesModel` of PARS processes, from which Groot2 offers them as nodes.

use std::fmt::Write;

use pars::syntax::{self, Declaration, Expr, ExprKind};
use pars::{FileId, Source};

use crate::xml::escape;

/// An XML file that declares an action for each process in these files.
pub fn tree_nodes_model(files: &[Source]) -> String {
    let mut text = String::from(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<root BTCPP_format=\"4\">\n  <TreeNodesModel>\n",
    );
    for file in files.iter().map(|source| syntax::parse_file(FileId::default(), &source.text).0) {
        for declaration in file.declarations() {
            let Declaration::Process(process) = declaration else { continue };
            let mut ports = String::new();
            let is_result = |name: &str| process.results.iter().any(|result| result.text == name);
            for parameter in &process.parameters {
                let tag = if is_result(&parameter.name.text) { "inout_port" } else { "input_port" };
                let default = parameter.default.as_ref().and_then(literal);
                let default =
                    default.map(|text| format!(" default=\"{}\"", escape(&text))).unwrap_or_default();
                _ = writeln!(ports, "      <{tag} name=\"{}\"{default}/>", parameter.name.text);
            }
            for result in
                process.results.iter().filter(|it| process.parameters.iter().all(|other| other.name != **it))
            {
                _ = writeln!(ports, "      <output_port name=\"{}\"/>", result.text);
            }
            let rest = if ports.is_empty() { "/>".to_owned() } else { format!(">\n{ports}    </Action>") };
            _ = writeln!(text, "    <Action ID=\"{}\"{rest}", process.name.text);
        }
    }
    text + "  </TreeNodesModel>\n</root>\n"
}

/// A default as the text of a port, if it is a plain number or a Boolean.
fn literal(default: &Expr) -> Option<String> {
    let text = default.to_string();
    (matches!(default.kind, ExprKind::Bool(_)) || crate::literal::number(&text).is_some()).then_some(text)
}

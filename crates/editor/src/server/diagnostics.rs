//! Errors and warnings as the protocol has them.

use std::collections::BTreeMap;
use std::path::Path;

use pars::syntax::TokenKind;
use pars::{Diagnostic, FileId, Severity, Source, Sources, Span};
use serde_json::{Value, json};

use super::places::Positions;
use super::workspace::{Document, Workspace, is_document};

/// What checking a document has found, each with the URI of the file in which it is to be shown.
///
/// What lies in another file of the user's is shown there. The first error in each such file is also shown in the
/// document, which would otherwise look sound. So is all that lies in the built-in library or has no place.
pub(super) fn convert(
    workspace: &Workspace,
    document: &Document,
    (diagnostics, sources): (&[Diagnostic], &Sources),
) -> Vec<(String, Value)> {
    let mut files = BTreeMap::<FileId, _>::new();
    let mut locate = |span: Span| {
        let (uri, positions) = files.entry(span.file).or_insert_with(|| {
            let source = sources.get(span.file);
            let uri = if is_document(source, document) {
                Some(document.uri.clone())
            } else {
                workspace.uri_of(source)
            };
            (uri, Positions::new(&source.text))
        });
        Some((uri.clone()?, positions.range(span.range())))
    };
    let (mut found, mut announced) = (Vec::new(), Vec::new());
    for diagnostic in diagnostics {
        let mut related = Vec::new();
        for (span, remark) in &diagnostic.labels {
            let Some((uri, range)) = locate(*span) else { continue };
            let remark = if remark.is_empty() { "here" } else { remark };
            related.push(json!({"location": {"uri": uri, "range": range}, "message": remark}));
        }
        let main = diagnostic.labels.first();
        let remark = main.map(|label| label.1.clone()).filter(|remark| !remark.is_empty());
        let hints = diagnostic.hints.iter().map(|hint| format!("help: {hint}"));
        let lines: Vec<_> = [diagnostic.message.clone()].into_iter().chain(remark).chain(hints).collect();
        let entry = |place: &str, range: Value, related: &[Value]| {
            json!({
                "range": range,
                "severity": if diagnostic.severity == Severity::Error { 1 } else { 2 },
                "source": "vipars",
                "message": format!("{place}{}", lines.join("\n")),
                "relatedInformation": related,
            })
        };
        let main = main.map(|label| (label.0, sources.get(label.0.file)));
        if let Some((span, source)) = main
            && let Some((uri, range)) = locate(span)
            && (uri == document.uri || !source.is_built_in())
        {
            let is_news =
                uri != document.uri && diagnostic.severity == Severity::Error && !announced.contains(&uri);
            found.push((uri.clone(), entry("", range, &related[1..])));
            if !is_news {
                continue;
            }
            announced.push(uri);
        }
        let place = main.map(|(span, source)| format!("{}: ", short_place(source, sources, span)));
        let range = Positions::new(&document.text).range(use_of(document, main.map(|main| main.1)));
        found.push((document.uri.clone(), entry(&place.unwrap_or_default(), range, &related)));
    }
    found
}

/// The name of a span's file without its folder, and its line.
pub(super) fn short_place(source: &Source, sources: &Sources, span: Span) -> String {
    let name = Path::new(&source.name).file_name().unwrap_or_default();
    format!("{}:{}", name.display(), sources.position(span).0)
}

/// The bytes of the path in the document that names a source, or else of its first token.
fn use_of(document: &Document, source: Option<&Source>) -> std::ops::Range<usize> {
    let tokens = document.language.tokens(&document.text);
    let stem = source.and_then(|source| Path::new(&source.name).file_stem());
    let paths = tokens.windows(2).filter(|pair| pair[0].starts_declaration && pair[0].text == "use");
    let path =
        paths.map(|pair| &pair[1]).find(|path| Path::new(path.text.trim_matches('"')).file_stem() == stem);
    let first = || tokens.iter().find(|token| token.kind != TokenKind::Comment);
    path.or_else(first).map_or(0..0, |token| token.span.range())
}

//! The one type for errors and warnings: a place, a short lower-case message, and the remedy as a hint.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Sources, Span};

/// Whether a diagnostic stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// The input cannot be used.
    Error,
    /// The input can be used, but probably does not say what was meant.
    Warning,
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// Whether it stops the work.
    pub severity: Severity,
    /// The cause.
    pub message: String,
    /// The places, each with a remark that may be empty. The first is the main one.
    pub labels: Vec<(Span, String)>,
    /// Remedies.
    pub hints: Vec<String>,
}

impl Diagnostic {
    /// An error without a place.
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), labels: Vec::new(), hints: Vec::new() }
    }

    /// A warning without a place.
    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Adds a place.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        self.label(span, "")
    }

    /// Adds a place with a remark.
    #[must_use]
    pub fn label(mut self, span: Span, remark: impl Into<String>) -> Self {
        self.labels.push((span, remark.into()));
        self
    }

    /// Makes a place in the user's own files the main one, if the main one so far is in the built-in library.
    #[must_use]
    pub fn led_to_by(mut self, span: Span, remark: &str, sources: &Sources) -> Self {
        let is_built_in = |span: Span| sources.get(span.file).is_built_in();
        if self.labels.first().is_some_and(|main| is_built_in(main.0)) && !is_built_in(span) {
            self.labels.retain(|label| label.0 != span);
            self.labels.insert(0, (span, remark.into()));
        }
        self
    }

    /// Adds a remedy.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// The diagnostic as the user should see it. If it points into a translation, it first names the state or
    /// node that the text was made from, and that becomes its main place. Places in text that was copied from the
    /// user's own PARS files move back into those files.
    pub fn traced(&self, sources: &Sources) -> Self {
        let mut traced = self.clone();
        traced.labels.iter_mut().for_each(|(span, _)| *span = sources.source_map.original(*span));
        if let Some(origin) = self.labels.iter().find_map(|(span, _)| sources.origin(*span)) {
            traced.message = format!("in {origin}: {}", self.message);
            traced.labels.insert(0, (origin.span, String::new()));
        }
        traced
    }

    /// The diagnostic with excerpts of the sources, as a compiler prints it.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let Self { severity, message, labels, hints } = self.traced(sources);
        let level = match severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&message));
        let mut files = Vec::new();
        for (span, _) in &labels {
            if !files.contains(&span.file) {
                files.push(span.file);
            }
        }
        for file in files {
            let source = sources.get(file);
            let here = labels.iter().enumerate().filter(|(_, (span, _))| span.file == file);
            let annotations = here.map(|(index, (span, remark))| {
                let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                let remark = Some(remark.as_str()).filter(|remark| !remark.is_empty());
                kind.span(span.range()).label(remark)
            });
            group = group.element(Snippet::source(&source.text).path(&source.name).annotations(annotations));
        }
        let group = group.elements(hints.iter().map(|hint| Level::HELP.message(hint)));
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }

    /// The diagnostic on one line: place, cause and hints.
    pub fn brief(&self, sources: &Sources) -> String {
        let Self { message, labels, hints, .. } = self.traced(sources);
        let place = labels.first().map(|(span, _)| sources.place(*span) + ": ").unwrap_or_default();
        hints.iter().fold(place + &message, |line, hint| line + "; " + hint)
    }
}

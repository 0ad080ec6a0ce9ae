//! A server's lists of plugins: their IDs and classes, and which of them the tree asks for.

use pars::{Diagnostic, Span};

use crate::Named;
use crate::nodes::Scope;
use crate::reader::{Reader, quoted};

/// One plugin that a server loads.
#[derive(Clone)]
pub(crate) struct Plugin<'a> {
    pub id: String,
    /// Its class, without the package.
    pub class: String,
    /// The class in the file, or else the ID.
    pub span: Span,
    pub scope: Scope<'a>,
}

/// A class's name without its package, in either spelling.
pub(crate) fn class_name(class: &str) -> &str {
    class.rsplit([':', '/']).next().unwrap_or(class)
}

/// The plugins in the list `key`. `unset` has the IDs and classes that Nav2 loads if there is no list.
pub(crate) fn list<'a>(
    reader: &mut Reader,
    server: &Scope<'a>,
    key: &str,
    unset: &[(&str, &str)],
) -> Vec<Plugin<'a>> {
    let span = reader.span(server, key);
    let unset_ids = || unset.iter().map(|(id, _)| Named { text: (*id).into(), span }).collect();
    let ids: Vec<Named> = reader.names(server, key).unwrap_or_else(unset_ids);
    let is_unset_list = ids.iter().map(|id| id.text.as_str()).eq(unset.iter().map(|(id, _)| *id));
    let mut plugins = Vec::new();
    for id in ids {
        let scope = server.child(&id.text);
        let usual = unset.iter().find(|(usual, _)| *usual == id.text);
        let (class, span) = match (reader.name(&scope, "plugin"), usual) {
            (Some(class), _) => (class_name(&class.text).to_owned(), class.span),
            (None, Some((_, class))) => {
                if !is_unset_list {
                    reader.note_refusal(id.span, format!("`{}` has no `plugin`", id.text));
                }
                ((*class).to_owned(), id.span)
            }
            (None, None) => {
                let error =
                    Diagnostic::error(format!("`{}` is listed in `{key}`, but has no `plugin`", id.text));
                let near = pars::nearest(&id.text, configured(server).map(|(id, _)| id));
                reader
                    .fail(near.iter().fold(error.at(id.span), |error, near| {
                        error.hint(format!("did you mean `{near}`?"))
                    }));
                continue;
            }
        };
        plugins.push(Plugin { id: id.text, class, span, scope });
    }
    plugins
}

/// The ID and the class of each group that names a plugin, listed or not.
fn configured<'a>(server: &Scope<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    server.entries().filter_map(|(key, entry)| Some((key.strip_suffix(".plugin")?, entry.value().text()?)))
}

pub(crate) fn ids(plugins: &[Plugin]) -> Vec<String> {
    plugins.iter().map(|plugin| plugin.id.clone()).collect()
}

/// One kind of plugin, of which a tree asks for one at a time.
pub(crate) struct Slot {
    /// What messages call it.
    pub title: &'static str,
    /// The key of its list.
    pub key: &'static str,
    /// The ID and the class that Nav2 loads if there is no list.
    pub unset: (&'static str, &'static str),
}

impl Slot {
    pub fn list<'a>(&self, reader: &mut Reader, server: &Scope<'a>) -> Vec<Plugin<'a>> {
        let plugins = list(reader, server, self.key, &[self.unset]);
        // A plugin that is configured but not listed is usually a spare, but not if Nav2's own is used instead.
        if server.get(self.key).is_none() && server.child(self.unset.0).entries().next().is_none() {
            let kind = self.title.replace(' ', "");
            let is_of_kind = |class: &str| class_name(class).to_lowercase().contains(&kind);
            if let Some((id, _)) = configured(server).find(|(_, class)| is_of_kind(class)) {
                let message = format!(
                    "there is no `{}`, so Nav2 ignores `{id}` and uses its default {}",
                    self.key, self.title
                );
                let warning = Diagnostic::warning(message).at(reader.span(&server.child(id), "plugin"));
                reader.warn(warning.hint(format!("add `{}: [{id}]`", self.key)));
            }
        }
        plugins
    }

    /// The plugin that the tree asks for, or else the usual one, or else the first.
    pub fn choose<'a>(
        &self,
        reader: &mut Reader,
        server: &Scope,
        plugins: &[Plugin<'a>],
        asked: Option<&str>,
    ) -> Option<Plugin<'a>> {
        let find = |id: &str| plugins.iter().find(|plugin| plugin.id == id);
        let span = reader.span(server, self.key);
        let asked = asked.filter(|asked| !asked.is_empty());
        let chosen = asked.map_or_else(|| find(self.unset.0).or(plugins.first()), find);
        if plugins.is_empty() {
            reader.fail(
                Diagnostic::error(format!("`{}` has no {} that Nav2 can load", self.key, self.title))
                    .at(span),
            );
        } else if let (Some(asked), None) = (asked, chosen) {
            let message = format!(
                "the tree asks for the {} `{asked}`, but the file has only {}",
                self.title,
                quoted(&ids(plugins), "and")
            );
            reader.fail(Diagnostic::error(message).at(span).hint("Nav2 would fail each such request"));
        }
        chosen.cloned()
    }
}

//! The language server. It has one thread for its work: it takes every message that has come, and only when none is left
//! checks a document. So a burst of keystrokes costs one check.

mod completion;
mod diagnostics;
mod hover;
mod locals;
mod outline;
mod places;
mod resolve;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use pars::Source;
use serde::Deserialize;
use serde_json::{Value, json};
use vipars_engine::{Error, with_large_stack};

use places::{Position, Positions};
use resolve::Cursor;
use workspace::{Document, Workspace};

/// Speaks the Language Server Protocol on standard input and output, until the editor ends it. `env` is the robot and
/// the world for each mission that has none of its own. The result says whether the editor asked it to shut down first.
pub fn serve(env: Vec<PathBuf>) -> Result<bool, Error> {
    let (connection, threads) = Connection::stdio();
    let ended = with_large_stack(move || {
        let failure = |cause| Error::new(format!("the editor broke off: {cause}"));
        let (id, client) = connection.initialize_start().map_err(failure)?;
        connection.initialize_finish(id, description()).map_err(failure)?;
        let formats =
            client.pointer("/capabilities/textDocument/hover/contentFormat").and_then(Value::as_array);
        let reads_markdown = formats.is_some_and(|formats| formats.contains(&json!("markdown")));
        Server { connection, workspace: Workspace::new(env), reads_markdown }.run()
    })?;
    threads.join().map_err(|cause| Error::new(format!("cannot talk to the editor: {cause}")))?;
    Ok(ended)
}

fn description() -> Value {
    const WHOLE_TEXT: u8 = 1;
    json!({
        "serverInfo": {"name": "vipars", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT, "save": true},
            "hoverProvider": true,
            "definitionProvider": true,
            "completionProvider": {"triggerCharacters": [".", "\""]},
            "documentSymbolProvider": true,
            "documentFormattingProvider": true,
        },
    })
}

/// The parameters of every message about a document. Each kind of message has some of them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    text_document: TextDocument,
    #[serde(default)]
    position: Position,
    #[serde(default)]
    content_changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextDocument {
    uri: String,
    version: Option<i64>,
    #[serde(default)]
    language_id: String,
    #[serde(default)]
    text: String,
}

#[derive(Deserialize)]
struct Change {
    text: String,
}

struct Server {
    connection: Connection,
    workspace: Workspace,
    reads_markdown: bool,
}

impl Server {
    fn run(mut self) -> Result<bool, Error> {
        loop {
            let message = match self.connection.receiver.try_recv() {
                Ok(message) => message,
                Err(_) if self.workspace.check_next() => {
                    self.publish();
                    continue;
                }
                Err(_) => match self.connection.receiver.recv() {
                    Ok(message) => message,
                    Err(_) => return Ok(false),
                },
            };
            match message {
                Message::Request(request) if request.method == "shutdown" => {
                    // An editor may close the pipes in place of saying `exit`.
                    self.connection.handle_shutdown(&request).ok();
                    return Ok(true);
                }
                Message::Request(request) => {
                    let response = self.respond(request);
                    self.send(response);
                }
                Message::Notification(notification) if notification.method == "exit" => return Ok(false),
                Message::Notification(notification) => self.take_note(notification),
                Message::Response(_) => {}
            }
            self.publish();
        }
    }

    fn send(&self, message: impl Into<Message>) {
        // If the editor has gone, the next read says so.
        self.connection.sender.send(message.into()).ok();
    }

    fn publish(&mut self) {
        for parameters in self.workspace.take_diagnostics() {
            self.send(Notification::new("textDocument/publishDiagnostics".into(), parameters));
        }
    }

    fn take_note(&mut self, Notification { method, params }: Notification) {
        match (method.as_str(), serde_json::from_value(params)) {
            ("textDocument/didSave" | "workspace/didChangeWatchedFiles", _) => self.workspace.invalidate(),
            ("textDocument/didOpen", Ok(Parameters { text_document: it, .. })) => {
                self.workspace.open(Document::new(it.uri, &it.language_id, it.version, it.text))
            }
            ("textDocument/didChange", Ok(Parameters { text_document: it, mut content_changes, .. })) => {
                if let Some(change) = content_changes.pop() {
                    self.workspace.edit(&it.uri, it.version, change.text);
                }
            }
            ("textDocument/didClose", Ok(Parameters { text_document: it, .. })) => {
                self.workspace.close(&it.uri)
            }
            _ => {}
        }
    }

    fn respond(&mut self, Request { id, method, params }: Request) -> Response {
        let refusal = |code: ErrorCode, message| Response::new_err(id.clone(), code as i32, message);
        let answer: fn(&Self, &Document, usize) -> Option<Value> = match method.as_str() {
            "textDocument/hover" => |server, document, offset| {
                hover::hover(&Cursor::new(&server.workspace, document, offset), server.reads_markdown)
            },
            "textDocument/definition" => {
                |server, document, offset| Cursor::new(&server.workspace, document, offset).definition()
            }
            "textDocument/completion" => |server, document, offset| {
                Some(completion::complete(&Cursor::new(&server.workspace, document, offset)))
            },
            "textDocument/documentSymbol" => |_, document, _| Some(outline::symbols(document)),
            "textDocument/formatting" => |_, document, _| formatting(document),
            _ => return refusal(ErrorCode::MethodNotFound, format!("vipars does not answer `{method}`")),
        };
        let Parameters { text_document, position, .. } = match serde_json::from_value(params) {
            Ok(parameters) => parameters,
            Err(cause) => return refusal(ErrorCode::InvalidParams, cause.to_string()),
        };
        if method == "textDocument/hover" {
            // The values of params come from the checks.
            while self.workspace.check_next() {}
        }
        let result = catch_unwind(AssertUnwindSafe(|| {
            let document = self.workspace.document(&text_document.uri)?;
            answer(self, document, Positions::new(&document.text).offset(position))
        }));
        match result {
            Ok(result) => Response::new_ok(id, result),
            Err(_) => refusal(ErrorCode::InternalError, format!("a fault in vipars stopped `{method}`")),
        }
    }
}

/// The edits that format a document. One with a syntax error gets none, and its diagnostics say why.
fn formatting(document: &Document) -> Option<Value> {
    let source = Source { name: document.path.display().to_string(), text: document.text.clone() };
    let (old, new) = (&document.text, crate::format(&source, document.language).ok()?);
    // To replace only the lines that differ keeps the editor's cursor and marks in place.
    let [old_lines, new_lines] = [old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let common = |(a, b): (&&str, &&str)| (a == b).then_some(a.len());
    let head: Vec<_> = old_lines.iter().zip(&new_lines).map_while(common).collect();
    let tails = old_lines[head.len()..].iter().rev().zip(new_lines[head.len()..].iter().rev());
    let (head, tail): (usize, usize) = (head.iter().sum(), tails.map_while(common).sum());
    let range = Positions::new(old).range(head..old.len() - tail);
    Some(if *old == new {
        json!([])
    } else {
        json!([{"range": range, "newText": new[head..new.len() - tail]}])
    })
}

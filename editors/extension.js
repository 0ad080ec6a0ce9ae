// Starts `vipars lsp` for models and monitor specs, and starts it again when its settings change.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client, watcher;
// Starts and stops wait for each other.
let pending = Promise.resolve();

async function stop() {
  if (client?.isRunning()) await client.stop();
  client = undefined;
}

async function restart() {
  await stop();
  const settings = vscode.workspace.getConfiguration("vipars");
  const command = settings.get("path");
  const args = ["lsp", ...settings.get("env").map((file) => `--env=${file}`)];
  const documentSelector = [{ language: "pars" }, { language: "pars-monitor" }];
  const synchronize = { fileEvents: watcher };
  client = new LanguageClient("vipars", "vipars", { command, args }, { documentSelector, synchronize });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Cannot start "${command} lsp". Install vipars, or set "vipars.path".`);
  }
}

exports.activate = (context) => {
  const queueRestart = () => (pending = pending.then(restart, restart));
  // Through this the server learns of files that change outside the editor.
  watcher = vscode.workspace.createFileSystemWatcher("**/*.{pars,monitor,crs,yaml}");
  context.subscriptions.push(
    watcher,
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("vipars") && queueRestart()),
  );
  return queueRestart();
};

exports.deactivate = () => pending.then(stop);

//! What tests ask of a browser, and headless Chromium, which they drive through its DevTools protocol, over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

/// Chromium reads descriptor 3 and writes descriptor 4. As root it starts only without its sandbox.
const LAUNCH: &str = r#"[ "$(id -u)" = 0 ] && root=--no-sandbox
exec "$0" $root --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$1" --remote-debugging-pipe \
    3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

/// The first of these programs on the path. If there is none it says so, but under CI it fails.
pub fn find_program(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let mut programs = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let program = programs.find(|program| program.is_file());
    if program.is_none() {
        crate::support::skip(names[0]);
    }
    program
}

/// A browser's window.
pub trait Window {
    /// Loads a file in a window of this width, and forgets what happened before.
    fn open(&mut self, file: &Path, width: u32);

    /// The value of an expression, or of the promise that it gives.
    fn evaluate(&mut self, script: &str) -> Value;

    /// Presses the mouse at a place in the window.
    fn press(&mut self, place: [f64; 2]);

    /// Presses the mouse on an element, at this share of its width.
    fn click(&mut self, selector: &str, share: f64) {
        let place = self.evaluate(&format!(
            "(own => {{ own.scrollIntoView({{block: 'center'}}); const box = own.getBoundingClientRect();
                return [box.x + {share} * box.width, box.y + box.height / 2] }})(document.querySelector('{selector}'))"
        ));
        self.press(serde_json::from_value(place).unwrap());
    }
}

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
    events: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    /// Without Chromium on the path it says so and gives nothing, but under CI it fails.
    pub fn start() -> Option<Self> {
        let program = find_program(&["chromium", "chromium-browser", "google-chrome"])?;
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH]).arg(program).arg(profile.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut messages = output.split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            messages.try_for_each(|message| sender.send(message)).ok();
        });
        let mut browser =
            Self { process, messages, session: None, sent: 0, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attached = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    fn receive(&self) -> Value {
        self.messages.recv_timeout(Duration::from_secs(180)).expect("Chromium answers")
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut message = json!({"id": self.sent, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.process.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.sent {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// Asserts that the page has put nothing on the console, asked for nothing but itself, and fits its window.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        assert_eq!(self.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
        let noise = ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"];
        let noise: Vec<_> =
            self.events.iter().filter(|event| noise.iter().any(|&own| event["method"] == own)).collect();
        assert!(noise.is_empty(), "{noise:?}");
        let requests = self.events.iter().filter(|event| event["method"] == "Network.requestWillBeSent");
        let urls = requests.filter_map(|event| event["params"]["request"]["url"].as_str());
        let urls: Vec<_> = urls.filter(|url| !url.starts_with("data:")).collect();
        assert!(urls.len() == 1 && urls[0].starts_with("file://"), "{urls:?}");
    }
}

impl Window for Browser {
    fn open(&mut self, file: &Path, width: u32) {
        let window = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", window);
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            self.events.push(self.receive());
        }
    }

    fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    fn press(&mut self, place: [f64; 2]) {
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium leaves when its pipe closes.
        drop(self.process.stdin.take());
        self.process.wait().ok();
    }
}
